"""`mdlite devices`"""

from mdlite.errors import InputError


def devices() -> None:
    """List each backend's devices, or why it has none."""
    from mdlite.backends import backend_class, backend_names

    for backend in backend_names():
        try:
            listed = backend_class(backend).listing()
        except InputError as error:
            print(f"{backend:14}-  {error}")
            continue
        for number, device in enumerate(listed):
            memory = f", {device.memory / 2**30:.1f} GiB" if device.memory else ""
            print(f"{backend:14}{number}  {device.name}{memory}")
