import numpy as np
import pytest

from mdlite.formula import Vector, parameter, to_float
from mdlite.plan import Accumulator, Array, HostCall, Rows, Sums, Table, buffers_of, for_each, once, together

from .systems import device, launch

pytestmark = pytest.mark.parametrize("threads", [1, 3])
COUNTS = [1, 3, 16, 17, 257, 1001]


@pytest.mark.parametrize("count", COUNTS)
def test_each_item_runs_once_and_nothing_past_the_last_is_written(backend, threads, count):
    lines = np.arange(2.0 * count).reshape(count, 2)
    table, totals = Table("table", lines), Array("totals", count + 20)

    def add(item):
        first, second = table.line()
        totals[item] = totals[item] + first * second + 1

    found = launch(backend, [for_each("add", count, add)] * 2, threads).read(totals)
    np.testing.assert_allclose(found, [*2 * (lines.prod(axis=1) + 1), *[0] * 20], 2e-7)


@pytest.mark.parametrize("count", COUNTS)
def test_sums_are_wider_than_floats_and_can_be_read_and_cleared(backend, threads, count):
    numbers = np.random.default_rng(0).uniform(-1e4, 1e4, count).astype(np.float32)
    given, kept, cleared, copy = Array.of("given", numbers), Sums("kept", 2), Sums("cleared", 1), Array("copy", 1)

    def add(item):
        kept.add(0, given[item])
        kept.add(1, 1.0)
        cleared.add(0, 2.0)

    def take():
        copy[0] = cleared[0]
        cleared.clear()

    executor = launch(backend, [for_each("add", count, add), once("take", take)], threads)
    np.testing.assert_allclose(executor.read(kept), [numbers.sum(dtype=float), count], 0, 1e-4)
    assert (executor.read(copy)[0], executor.read(cleared)[0]) == (2 * count, 0)


@pytest.mark.parametrize("count", COUNTS)
def test_accumulators_add_up_colliding_items_and_are_cleared_by_taking(backend, threads, count):
    targets = np.random.default_rng(0).integers(0, 5, count)
    given, forces, first, second = (
        Array.of("given", targets),
        Accumulator("forces", 5, True),
        Rows("a", 5),
        Rows("b", 5),
    )
    launches = [
        for_each("add", count, lambda item: forces.add(given[item], Vector(1.0, to_float(item), -0.5))),
        for_each("take", 5, lambda item: first.store(item, forces.take(item))),
        for_each("take_again", 5, lambda item: second.store(item, forces.take(item))),
    ]
    executor, hits = launch(backend, launches, threads), np.bincount(targets, minlength=5)
    expected = [hits, np.bincount(targets, np.arange(count), 5), -hits / 2]
    np.testing.assert_array_equal(executor.read(first)[:, :3].T, expected)
    assert not executor.read(second).any()


def test_a_flag_is_raised_by_any_item_and_by_no_other(backend, threads):
    flags = Array("flags", 3, np.int32)

    def check(item):
        for flag, culprit in enumerate((0, 36, 37)):
            flags.raise_flag(flag, item.equals(culprit))

    assert launch(backend, [for_each("check", 37, check)], threads).read(flags).tolist() == [1, 1, 0]


def test_replicas_share_constants_and_nothing_else(backend, threads):
    steps, values, total = Array.of("steps", np.arange(19.0)), Array("values", 19), Sums("total", 1)

    def advance(item):
        values[item] = moved = values[item] + steps[item] * parameter(0.5)
        total.add(0, moved)

    launches = [for_each("advance", 19, advance)]
    executor = device(backend, threads).load(buffers_of(launches), replicas=3)
    for replica in range(3):
        executor.write(values, np.full(19, replica, np.float32), replica)
    executor.run(launches)
    for replica in range(3):
        expected = replica + np.arange(19) / 2
        np.testing.assert_array_equal(executor.read(values, replica), expected)
        assert executor.read(total, replica) == expected.sum()


def test_each_launch_sees_all_that_earlier_ones_wrote(backend, threads):
    left, right, both = (Array(name, 500, np.int32) for name in ("left", "right", "both"))

    def fill(array, count, factor):
        return for_each(f"fill_{array.name}", count, lambda item: array.__setitem__(item, item * parameter(factor)))

    launches = [
        *together("fill", [fill(left, 500, 2), fill(right, 70, 3)]),
        HostCall("negate", lambda memory: np.negative(memory, out=memory), (left,)),
        for_each("mirror", 500, lambda item: both.__setitem__(item, left[499 - item] + right[499 - item])),
    ]
    items = np.arange(500)
    np.testing.assert_array_equal(launch(backend, launches, threads).read(both)[::-1], items * (3 * (items < 70) - 2))
