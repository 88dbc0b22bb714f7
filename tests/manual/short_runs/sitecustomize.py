"""With this folder on PYTHONPATH, every process cuts its runs short and computes on one thread."""

from mdlite import Settings, Simulation, devices
from mdlite.backends.cpu import target

MOST_STEPS = 1000


def shorten(replace):
    check, run = Settings.__post_init__, Simulation.run

    def cut(settings):
        check(settings)
        if not 0 <= settings.steps <= MOST_STEPS:
            object.__setattr__(settings, "steps", MOST_STEPS)

    replace(Settings, "__post_init__", cut)
    replace(Simulation, "run", lambda simulation, steps: run(simulation, min(steps, MOST_STEPS)))
    for module in target, devices:
        replace(module, "performance_cores", lambda: 1)


if __name__ == "sitecustomize":
    shorten(setattr)
