"""The kinds of error. All but this package takes them from `footfall.events.errors`."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the cause and the remedy."""


class IncompleteError(InputError):
    """Some of many inputs were bad. It comes after all the results of the others."""


class CheckFailedError(RuntimeError):
    """The input was good, but a check on it failed: timing, fit, or a board's answer."""
