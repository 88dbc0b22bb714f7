"""The exceptions and the warning of mdlite's own."""

import inspect
import warnings


class InputError(ValueError):
    """Bad input or a missing backend. The message gives the place, the cause and the remedy."""


class SimulationError(RuntimeError):
    """A run that started and could not go on."""


class InputWarning(UserWarning):
    """Input that is accepted, but is partly unused or may not mean what its author thinks."""


def warn(message: str) -> str:
    """The warning points at the caller's own line. Returns the message, for `Settings.notes`."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("mdlite."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, InputWarning, level)
    return message


class StopSimulation(Exception):
    """A reporter raises this to end the run at the step of its frame. The run then returns as usual."""
