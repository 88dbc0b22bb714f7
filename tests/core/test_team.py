"""The CPU's threads: where they wait for each other, and how they sleep and wake."""

import time

import numpy as np

from mdlite.backends.cpu.barriers import barriers_after
from mdlite.formula import Vector, to_float
from mdlite.plan import Accumulator, Array, Loop, buffers_of, for_each

from .systems import device


def copying(source, target, shift=0):
    def copy(item):
        target[item] = source[item ^ shift] + 1

    return for_each("copy", target.shape[0], copy)


def test_threads_wait_only_where_one_could_see_another_half_done():
    a, b, c = (Array(name, 64) for name in "abc")
    forces = Accumulator("forces", 64, contended=True)
    add = for_each("add", 64, lambda item: forces.add(item, Vector(a[item] + to_float(item))))
    take = for_each("take", 64, lambda item: c.__setitem__(item, forces.take(item).x))
    for first, second, waits in [
        (copying(a, b), copying(a, c), False),
        (copying(a, b), copying(b, c), True),
        (copying(a, b), copying(c, a), True),
        (copying(a, c), copying(b, c), True),
        (add, add, False),
        (add, take, True),
        (take, add, True),
        (copying(a, b), Loop("unknown", {"given": a}), True),
        (copying(a, b), Loop("known", {"given": a}, changes={}), False),
    ]:
        assert barriers_after([first, second])[0] == waits
    assert barriers_after([copying(a, b), add, copying(b, c)])[:2] == [False, True]


def test_helpers_take_every_job_whether_they_were_spinning_or_asleep():
    a, b = Array("a", 256), Array("b", 256)
    launches = [copying(a, b, 255), copying(b, a, 128)]
    executor = device("cpu", threads=3).load(buffers_of(launches))
    for pause in np.random.default_rng(1).choice([0, 0.001, 0.002, 0.01], 100):
        executor.run(launches)
        time.sleep(pause)
    assert (executor.read(a) == 200).all()
