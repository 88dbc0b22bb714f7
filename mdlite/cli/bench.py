"""`mdlite bench`"""


def bench() -> None:
    raise NotImplementedError
