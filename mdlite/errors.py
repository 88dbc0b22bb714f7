"""The two ways in which mdlite fails on purpose."""


class InputError(ValueError):
    """Bad input or a missing backend. The message gives the place, the cause and the remedy."""


class SimulationError(RuntimeError):
    """A run that started and could not go on."""
