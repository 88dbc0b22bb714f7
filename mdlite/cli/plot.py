"""`mdlite plot`"""


def plot() -> None:
    raise NotImplementedError
