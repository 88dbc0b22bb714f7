"""`mdlite ensemble`"""


def ensemble() -> None:
    raise NotImplementedError
