"""The `footfall` command: its subcommands, and how errors become exit statuses."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from footfall.cli.progress import Notes
from footfall.cli.startup import collect_garbage_later
from footfall.cli.streams import ReaderGoneError, guard_standard_streams
from footfall.events.errors import CheckFailedError, InputError
from footfall.system.stopping import STOP_SIGNALS, signals_stop_sources

COMMANDS = {
    # Each one's module in `commands`, with a function `command` or a group `app`.
    "demo": "detection.demo",
    "detect": "detection.detect",
    "count": "counting.count",
    "totals": "counting.totals",
    "verify": "hardware.verify",
    "eval": "detection.eval",
    "report": "detection.report",
    "info": "recordings.info",
    "convert": "recordings.convert",
    "frames": "recordings.frames",
    "encode": "recordings.encode",
    "decode": "recordings.decode",
    "simulate": "recordings.simulate",
    "train": "models.train",
    "baseline": "models.baseline",
    "normal": "models.normal",
    "export": "models.export",
    "fit": "hardware.fit",
    "build": "hardware.build",
    "board": "hardware.board",
    "doctor": "doctor",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"footfall {version('footfall')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find pedestrians in an event camera's stream, on a laptop or on a small FPGA."""


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = import_module(f"footfall.cli.commands.{COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _stop(status: int, message: object) -> NoReturn:
    print(f"footfall: {message}", file=sys.stderr)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    collect_garbage_later()
    guard_standard_streams()
    logger = logging.getLogger("footfall")
    logger.handlers, logger.propagate = [Notes()], False
    logger.setLevel(logging.INFO)
    # Amaranth would list the parts of a design that an error left unbuilt.
    warnings.filterwarnings("ignore", ".* created but never used")
    # Unwinding, as for Ctrl-C, removes half-written outputs and stops child processes.
    for number in STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Only the command that runs is imported.
    names = [name for name in arguments[:1] if name in COMMANDS] or COMMANDS
    try:
        with signals_stop_sources():
            try:
                make_app(names)(arguments, prog_name="footfall")
            finally:
                sys.stdout.flush()
    except InputError as error:
        _stop(2, error)
    except CheckFailedError as error:
        _stop(1, error)
    except ReaderGoneError:
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _stop(2, f"{where}{error.strerror or error}.")
