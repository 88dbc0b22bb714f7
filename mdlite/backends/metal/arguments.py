"""How a kernel gets its arguments without any being bound for it.

Binding one costs a PyObjC call, and there are only 31 places. So all buffers lie in a few arenas, and all offsets,
strides and scalars in one table of 32-bit words. The table starts with a directory of its rows, and a kernel's source
names its slot there. A function constant could, but PyObjC has no metadata for the pointer that sets one.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from mdlite.backends.gpu import memory
from mdlite.backends.gpu.kernels import Kernel, c_type
from mdlite.errors import InputError
from mdlite.plan import Buffer

TABLE_WORDS = 2**14  # 64 KiB: all that older Macs allow a constant buffer
SLOTS = 1024
MOST_ARENAS = 30  # bound after the table
UNIT = 256  # bytes; offsets and strides are multiples of it


class Layout:
    """Where each buffer lies, and the table."""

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
        self.table, self._used = np.zeros(TABLE_WORDS, np.uint32), SLOTS
        self._slots: dict[tuple[str, tuple[int, ...]], int] = {}

    def with_entry(self, kernel: Kernel, flat_grid: bool = False) -> str:
        """Enter the kernel's arguments in the table, and return its source with an entry point `<name>_kernel`.

        Replicas lie along the grid's second axis, or, if it is flat, one after another.
        """
        words = [kernel.groups] if flat_grid else []
        group, replica = (
            ("(position.x % row[0])", "(position.x / row[0])") if flat_grid else ("position.x", "position.y")
        )
        passed, arenas = [], set()
        for argument in kernel.arguments:
            if isinstance(argument, Buffer):
                arena, offset = self.places[argument]
                arenas.add(arena)
                units = f"row[{len(words)}] + row[{len(words) + 1}] * {replica}"
                passed.append(f"({c_type(argument)})(arena{arena} + (ulong)({units}) * {UNIT})")
                words += offset // UNIT, memory.stride_of(argument, self._replicas) // UNIT
            else:
                passed.append(f"as_type<{c_type(argument)}>(row[{len(words)}])")
                scalar = np.float32(argument) if isinstance(argument, float) else np.int32(argument)
                words.append(int(scalar.view(np.uint32)))
        parameters = [
            "constant uint* table [[buffer(0)]]",
            *(f"device char* arena{arena} [[buffer({1 + arena})]]" for arena in sorted(arenas)),
            "uint in_group [[thread_index_in_threadgroup]]",
            "uint3 position [[threadgroup_position_in_grid]]",
        ]
        threads = -(-kernel.group_size // 64) * 64  # whole SIMD groups; it makes the compiler leave registers for them
        return (
            f"{kernel.source}\n[[max_total_threads_per_threadgroup({threads})]]\n"
            f"kernel void {kernel.name}_kernel({', '.join(parameters)}) {{\n"
            f"constant uint* row = table + table[{self._slot(kernel.source, tuple(words))}];\n"
            f"{kernel.call('in_group', group, passed).removeprefix('{')}\n"
        )

    def _slot(self, source: str, words: tuple[int, ...]) -> int:
        """By the source's hash, so that a kernel has the same text in every plan, and Metal's cache finds it."""
        if (source, words) not in self._slots:
            if len(self._slots) == SLOTS or self._used + len(words) > TABLE_WORDS:
                raise InputError("this system has more kernel arguments than Metal can hold. Use --backend opencl.")
            slot = zlib.crc32(source.encode()) % SLOTS
            while self.table[slot]:
                slot = (slot + 1) % SLOTS
            self._slots[source, words], self.table[slot] = slot, self._used
            self.table[self._used : self._used + len(words)] = words
            self._used += len(words)
        return self._slots[source, words]
