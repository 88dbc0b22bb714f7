"""Which launches need which, against a comparison of every pair."""

import itertools

import numpy as np
import pytest

from mdlite.plan import Array, Loop
from mdlite.plan.dependencies import levels, needs, on_queues


def random_launches(seed):
    random, buffers = np.random.default_rng(seed), [Array(name, 1) for name in "abcdefg"]
    launches = []
    for _ in range(30):
        given = {each.name: each for each in random.choice(buffers, 2, replace=False)}
        changes = {name: str(random.choice(["add", "write"])) for name in given if random.random() < 0.5}
        launches.append(Loop("loop", given, changes=changes))
    return launches


def closure(edges):
    """Every (earlier, later) that a path joins."""
    found = set(edges)
    for middle in range(30):
        found |= {(a, d) for a, b in found if b == middle for c, d in found if c == middle}
    return found


def edges_of(needed):
    return {(earlier, later) for later, direct in enumerate(needed) for earlier in direct}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shared", [{"read", "add"}, {"read"}])
def test_launches_are_ordered_exactly_where_their_uses_clash(seed, shared):
    launches, clashes = random_launches(seed), set()
    for (earlier, one), (later, other) in itertools.combinations(enumerate(launches), 2):
        for name in one.given.keys() & other.given.keys():
            both = {one.changes.get(name, "read"), other.changes.get(name, "read")}
            if len(both) > 1 or not both <= shared:
                clashes.add((earlier, later))
    needed = needs(launches, side_by_side_adds="add" in shared)
    edges, level = edges_of(needed), levels(needed)
    assert closure(edges) == closure(clashes)
    assert not any(edge in closure(edges - {edge}) for edge in sorted(edges)[::5])
    assert all(level[earlier] < level[later] for earlier, later in clashes)


@pytest.mark.parametrize("count", [1, 2, 30])
def test_queues_keep_every_need_and_enough_of_them_add_none(count):
    needed = needs(random_launches(0))
    placed = on_queues(needed, count, [None] * 30)
    edges = edges_of(each.awaited for each in placed)
    edges |= {(a, b) for a, b in itertools.combinations(range(30), 2) if placed[a].queue == placed[b].queue}
    assert closure(edges) >= edges_of(needed)
    assert (closure(edges) == closure(edges_of(needed))) == (count == 30)
