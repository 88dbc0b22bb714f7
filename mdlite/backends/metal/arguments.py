"""How a kernel gets its arguments without any being bound for it.

Binding one costs a PyObjC call, and there are only 31 places. So all buffers lie in a few arenas, and a batch's
offsets, strides and scalars in one table of 32-bit words. The table starts with a directory of its rows, and a macro
in a pipeline's source names its slot there. A function constant could, but PyObjC has no metadata for setting one.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.kernels import Kernel, c_type
from mdlite.errors import InputError
from mdlite.plan import Buffer

TABLE_WORDS = 2**14  # 64 KiB: all that older Macs allow a constant buffer
SLOTS = 1024
MOST_ARENAS = 30  # bound after the table
UNIT = 256  # bytes; offsets and strides are multiples of it


class Call(NamedTuple):
    name: str
    source: str  # with an entry point `<name>_kernel`
    row: tuple[int, ...]
    groups: int
    group_size: int

    def source_for(self, slot: int) -> str:
        return f"#define TABLE_SLOT {slot}\n{self.source}"


class Layout:
    """Where each buffer lies, and which slots each kernel has."""

    def __init__(self, buffers: Sequence[Buffer], replicas: int, largest_arena: int) -> None:
        self._replicas, self.arena_sizes = replicas, [0]
        self.places: dict[Buffer, tuple[int, int]] = {}  # arena, and offset in bytes
        for buffer in buffers:
            size, offset = memory.total_size_of(buffer, replicas), -(-self.arena_sizes[-1] // UNIT) * UNIT
            if offset + size > largest_arena:
                self.arena_sizes.append(offset := 0)
            self.places[buffer], self.arena_sizes[-1] = (len(self.arena_sizes) - 1, offset), offset + size
        if len(self.arena_sizes) > MOST_ARENAS:
            raise InputError(f"this system needs more than {MOST_ARENAS} Metal buffers. Use --backend cpu.")
        self._slots: dict[tuple[str, int], int] = {}

    def call(self, kernel: Kernel, flat_grid: bool = False, counter: Buffer | None = None) -> Call:
        """Replicas lie along the grid's second axis, or, if it is flat, one after another.

        Each group adds 1 to `counter` when it has finished.
        """
        row = [kernel.groups] if flat_grid else []
        group, replica = (
            ("(position.x % row[0])", "(position.x / row[0])") if flat_grid else ("position.x", "position.y")
        )
        passed, arenas = [], set()
        for argument in (*kernel.arguments, counter) if counter else kernel.arguments:
            if isinstance(argument, Buffer):
                arena, offset = self.places[argument]
                arenas.add(arena)
                units = f"row[{len(row)}] + row[{len(row) + 1}] * {replica}"
                passed.append(f"({c_type(argument)})(arena{arena} + (ulong)({units}) * {UNIT})")
                row += offset // UNIT, memory.stride_of(argument, self._replicas) // UNIT
            else:
                passed.append(f"as_type<{c_type(argument)}>(row[{len(row)}])")
                scalar = np.float32(argument) if isinstance(argument, float) else np.int32(argument)
                row.append(int(scalar.view(np.uint32)))
        parameters = [
            "constant uint* table [[buffer(0)]]",
            *(f"device char* arena{arena} [[buffer({1 + arena})]]" for arena in sorted(arenas)),
            "uint in_group [[thread_index_in_threadgroup]]",
            "uint3 position [[threadgroup_position_in_grid]]",
        ]
        threads = -(-kernel.group_size // 64) * 64  # whole SIMD groups; it makes the compiler leave registers for them
        ending = f"    if (in_group == 0) add_int({passed.pop()}, 1);\n" if counter else ""
        source = (
            f"{kernel.source}\n[[max_total_threads_per_threadgroup({threads})]]\n"
            f"kernel void {kernel.name}_kernel({', '.join(parameters)}) {{\n"
            "    constant uint* row = table + table[TABLE_SLOT];"
            f"{kernel.call('in_group', group, passed).removeprefix('{').removesuffix('}')}{ending}}}\n"
        )
        return Call(kernel.name, source, tuple(row), kernel.groups, kernel.group_size)

    def table(self, calls: Iterable[Call]) -> tuple[np.ndarray, dict[Call, int]]:
        """A batch's table, and each call's slot. A kernel takes a further slot for each different row it has here."""
        words, slots, uses = [0] * SLOTS, {}, Counter[str]()
        for call in dict.fromkeys(calls):
            uses[call.source] += 1
            slots[call] = slot = self._slot(call.source, uses[call.source])
            words[slot] = len(words)
            words += call.row
        _require_room(len(words) <= TABLE_WORDS)
        return np.array(words, np.uint32), slots

    def _slot(self, source: str, use: int) -> int:
        """It follows from the source's hash, so a kernel has one text in every plan, and Metal's cache finds it."""
        if (source, use) not in self._slots:
            _require_room(len(self._slots) < SLOTS)
            slot = zlib.crc32(source.encode()) % SLOTS
            while slot in self._slots.values():
                slot = (slot + 1) % SLOTS
            self._slots[source, use] = slot
        return self._slots[source, use]


def _require_room(fits: bool) -> None:
    if not fits:
        raise InputError("this system has more kernels and arguments than Metal can hold. Use --backend opencl.")
