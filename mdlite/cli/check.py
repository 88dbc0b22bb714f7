"""`mdlite check`"""

from typer import Exit

from mdlite.cli import options

WATER_ATOMS = 2652  # of the case that is timed; the CPU chooses its threads for that size


def check(
    backend: options.Backend = "auto",
    device: options.Device = 0,
    threads: options.Threads = None,
    fft: options.Fft = "auto",
    precise_maths: options.PreciseMaths = False,
) -> None:
    """Check that a device gives the right physics, and print a report. Takes about a minute."""
    from mdlite.backends import open_device
    from mdlite.backends.interface import Request
    from mdlite.devices import gpus
    from mdlite.validation import suite

    if backend == "auto":
        backend = next((name for name, number in gpus() if number == device), "cpu")
    opened = open_device(backend, Request(WATER_ATOMS, device, threads, precise_maths))
    for topic, text in suite.environment(opened, fft).items():
        print(f"{topic + ':':8}{text}", flush=True)
    failed = 0
    for name, holds, text in suite.outcomes(opened, fft):
        failed += not holds
        print(f"{'ok' if holds else 'FAILED':8}{name}: {text}", flush=True)
    if failed:
        print(f"{failed} checks failed. Do not use this device, and please send this report with a bug report.")
        raise Exit(1)
    print(f"Speed:  {suite.speed(opened, fft)}")
    print("All checks hold.")
