"""Make fewer launches of a recording, since each costs a GPU more than most kernels take. No bit of a result changes.

The plan does not know of this. Each pass decides from the buffers that the launches use:

- Whatever moves atoms also stores them in slot order, so that `pack` is needed only once after a search.
- `collect` becomes the start of the launch that takes the forces, if all its groups fit on the device at once.
- The spreading, or a small system's pairs, shares its launch with the maps around it that need nothing of it.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from mdlite.backends.gpu.kernels import Dialect, threads_of
from mdlite.formula import Program, Value, trace
from mdlite.formula.program import record_effect, values_of
from mdlite.plan import Array, Buffer, Fused, Launch, Loop, Map, Rows, Sums, Together
from mdlite.plan.dependencies import clash, uses

RESIDENT_WARPS = 16  # on a multiprocessor, at the 128 registers of a kernel that moves atoms
SHORT_PROGRAM = 200  # instructions; a thermostat's would hold up the loop, and need another copy of it compiled
SHARING_LOOPS = {"spread", "direct_pairs"}


class Fusion:
    """Rewrites one executor's recordings. The same launches give the same objects, which are then compiled once."""

    def __init__(self, dialect: Dialect, compute_units: int, replicas: int) -> None:
        self._dialect, self._most_threads = dialect, RESIDENT_WARPS * dialect.lanes * compute_units // replicas
        self._uses, self._also_packing = cache(uses), cache(_also_packing)
        self._collecting, self._sharing = cache(self._with_collect), cache(self._side_by_side)

    def __call__(self, launches: Sequence[Launch]) -> list[Launch]:
        return self._share_launches(self._merge_collects([*self._drop_packs(launches)]))

    def _drop_packs(self, launches: Sequence[Launch]) -> Iterator[Launch]:
        current: dict[Buffer, Loop] = {}  # the copies in slot order that are up to date, and what made each
        for launch in launches:
            if isinstance(launch, Loop) and launch.name == "pack":
                earlier = current.get(launch.given["sorted"])
                if earlier is None or earlier.given != launch.given:
                    current[launch.given["sorted"]] = launch
                    yield launch
                continue
            for copy, pack in [*current.items()]:
                changed = [each for each in self._uses(pack) if self._uses(launch).get(each, "read") != "read"]
                only_moves_atoms = changed == [pack.given["positions"]]
                if only_moves_atoms and isinstance(launch, Map | Together) and _is_branch_free(launch):
                    launch = self._also_packing(launch, pack.given["positions"], pack.given["atom_slots"], copy)
                elif changed:
                    del current[copy]
            yield launch

    def _merge_collects(self, launches: list[Launch]) -> list[Launch]:
        """A `collect` is put off until the first launch that needs it."""
        merged: list[Launch] = []
        waiting: Loop | None = None
        for launch in launches:
            if waiting and not self._independent(waiting, launch):
                merged += self._collecting(waiting, launch)
                waiting = None
            elif isinstance(launch, Loop) and launch.name == "collect" and not waiting:
                waiting = launch
            else:
                merged.append(launch)
        return [*merged, waiting] if waiting else merged

    def _with_collect(self, collect: Loop, launch: Launch) -> list[Launch]:
        if isinstance(launch, Map | Together) and _is_branch_free(launch):
            maps = launch.maps if isinstance(launch, Together) else (launch,)
            taken = [_taken_atoms(each, collect) for each in maps]
            count = sum(each.items * len(atoms.outputs) for each, atoms in zip(maps, taken) if atoms)
            threads = threads_of(launch, self._dialect) * collect.constants["parts"]
            if all(taken) and count == collect.given["atoms"] and threads <= self._most_threads:
                return [Fused(f"collect+{launch.name}", collect, maps, tuple(atoms for atoms in taken if atoms))]
        return [collect, launch]

    def _share_launches(self, launches: list[Launch]) -> list[Launch]:
        """A loop takes along a short map before it, which ends the last step, and the maps after it."""
        runs: list[list[Launch]] = []
        for launch in launches:
            if runs and self._may_join(runs[-1], launch):
                runs[-1].append(launch)
            else:
                runs.append([launch])
        return [self._sharing(*run) if len(run) > 1 else run[0] for run in runs]

    def _may_join(self, run: list[Launch], launch: Launch) -> bool:
        if _is_sharing_loop(launch):
            fits = len(run) == 1 and _is_short(run[0])
        else:
            fits = isinstance(launch, Map | Together) and any(map(_is_sharing_loop, run))
        return fits and all(self._independent(each, launch) for each in run)

    def _side_by_side(self, *run: Launch) -> Fused:
        (loop,) = (each for each in run if isinstance(each, Loop))
        maps = [each for part in run for each in (part.maps if isinstance(part, Together) else [part])]
        return Fused("+".join(each.name for each in run), loop, tuple(each for each in maps if isinstance(each, Map)))

    def _independent(self, one: Launch, other: Launch) -> bool:
        theirs = self._uses(other)
        return not any(clash(use, theirs[buffer]) for buffer, use in self._uses(one).items() if buffer in theirs)


def _is_sharing_loop(launch: Launch) -> bool:
    """Whether a loop may share its launch. It then runs in a branch, so it may have no barrier, and so no sums."""
    has_sums = any(isinstance(argument, Sums) for argument in launch.arguments)
    return isinstance(launch, Loop) and launch.name in SHARING_LOOPS and not has_sums


def _is_branch_free(launch: Launch) -> bool:
    """Whether it is made of maps without control flow, which can be traced again."""
    parts = launch.maps if isinstance(launch, Together) else (launch,)
    return all(isinstance(each, Map) and not each.program.has_control_flow for each in parts)


def _is_short(launch: Launch) -> bool:
    return isinstance(launch, Map) and launch.items == 1 and len(launch.program.instructions) <= SHORT_PROGRAM


def _also_packing(launch: Map | Together, positions: Rows, atom_slots: Array, copy: Rows) -> Map | Together:
    """The same launch, which stores each row of `positions` in the atom's slot of `copy` too."""

    def extended(each: Map) -> Map:
        def run(*_: Value) -> None:
            for effect in (value for value in values_of(each.program) if value.kind == "effect"):
                record_effect(effect.operation, *effect.operands, detail=effect.detail)
                if _buffer_of(effect) is positions:
                    record_effect("store_row", copy.symbol, atom_slots[effect.operands[1]], *effect.operands[2:])

        return Map(each.name, trace(run, *each.program.inputs), each.items)

    if isinstance(launch, Together):
        return Together(launch.name, tuple(map(extended, launch.maps)))
    return extended(launch)


def _taken_atoms(launch: Map, collect: Loop) -> Program | None:
    """Item -> the atoms whose forces it takes. None if an item could meet what `collect` does for other atoms."""
    values, theirs = values_of(launch.program), uses(collect)
    on_forces = [value for value in values if _buffer_of(value) is collect.given["forces"]]
    taken = [value.operands[2] for value in on_forces if value.operation == "clear_accumulated"]

    def is_safe(value: Value) -> bool:
        buffer = _buffer_of(value)
        if buffer is None or buffer not in theirs:
            return True
        if buffer is collect.given["forces"]:
            return value.operation != "accumulate" and value.operands[2] in taken
        if buffer is collect.given.get("sorted"):
            slot = value.operands[1]
            return _buffer_of(slot) is collect.given["atom_slots"] and slot.operands[1] in taken
        return theirs[buffer] == "read" and value.kind != "effect"

    return trace(lambda *_: taken, *launch.program.inputs) if all(map(is_safe, values)) else None


def _buffer_of(value: Value) -> Buffer | None:
    """The buffer that a load or an effect works on."""
    return value.operands[0].detail if value.operands and value.operands[0].operation == "buffer" else None
