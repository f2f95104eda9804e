"""The report's table of settings."""

from collections.abc import Iterator

from footfall.runner.pipeline import Pipeline
from footfall.runner.run import EventRun, Run
from footfall.spec.settings import Settings
from footfall.spec.view import View
from footfall.vision.results import Result

_TURNS = {
    (False, False, False): "as the sensor has it",
    (False, True, True): "turned 90° clockwise",
    (True, True, False): "turned 180°",
    (True, False, True): "turned 270° clockwise",
    (True, False, False): "flipped left to right",
    (False, True, False): "flipped top to bottom",
    (False, False, True): "turned 90° clockwise, then flipped left to right",
    (True, True, True): "turned 90° clockwise, then flipped top to bottom",
}


def setting_rows(
    pipeline: Pipeline, run: Run, view: View, first: Result
) -> Iterator[tuple[str, str]]:
    """Each setting's name and value, as it was applied to this run."""
    frame = pipeline.front_end.frame
    yield (
        "Sensor",
        f"{view.sensor} ({run.recording.format if isinstance(run, EventRun) else 'packets'})",
    )
    whole = view.roi[2:] == view.sensor
    yield "Region", "the whole sensor" if whole else "{2}x{3} at {0},{1}".format(*view.roi)
    yield "Picture", _TURNS[view.mirror_x, view.mirror_y, view.transpose]
    yield "Frame", f"{frame.width}x{frame.height}, {frame.channels} x {frame.bits} bits a cell"
    if isinstance(run, EventRun):
        yield from _front_end_rows(run.settings)
    else:
        yield "Window", _ms(first.t_end_us - first.t_start_us)
    yield "Least score", f"{pipeline.min_score:.3g}"
    yield (
        "Back end",
        pipeline.device.backend + f", design {pipeline.design}" * pipeline.device.on_chip,
    )
    if pipeline.stages.fuses:
        yield "Fusion", "with grey frames"
    if pipeline.stages.tracks:
        yield "Tracking", f"motion {motion}" if (motion := pipeline.stages.motion) else "on"
    for name, ends in pipeline.stages.named_lines:
        yield f"Line {name}", ",".join(f"{end:g}" for end in ends)


def _front_end_rows(settings: Settings) -> Iterator[tuple[str, str]]:
    if settings.by_activity:
        ends = [f"{settings.window_events:,} events"] * bool(settings.window_events)
        ends += [f"a pause of {_ms(settings.window_gap_us)}"] * bool(settings.window_gap_us)
        yield "Window", f"ends at {' or '.join(ends)}, and lasts at most {_ms(settings.window_us)}"
    else:
        yield "Window", f"{_ms(settings.window_us)}, every {_ms(settings.stride_us)}"
    if settings.hot_pixels is not None:
        yield "Hot pixels", f"{len(settings.hot_pixels)} masked, and ringed in the player"
    yield "Refractory filter", f"{settings.refractory_us} us" if settings.refractory_us else "off"
    correlation = f"{settings.neighbours} of 8 within {settings.correlation_us / 1000:.3g} ms"
    correlation += ", or 1 while the scene is quiet" * bool(settings.quiet_events)
    yield "Correlation filter", correlation if settings.neighbours else "off"
    if settings.count_shift:
        yield "Counts", f"divided by {1 << settings.count_shift}"


def _ms(duration_us: int) -> str:
    return f"{duration_us / 1000:g} ms"
