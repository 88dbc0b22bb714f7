"""Memory layouts that the loops and the code that allocates for them agree on."""

import math

import numpy as np

from mdlite.backends.cpu.target import LANES

SUMS_PITCH = 128  # doubles from one thread's Sums to the next

# Atoms are sorted into columns along x, and each column is cut into clusters of four slots.
# A cluster takes one cache line, x[4] y[4] z[4] q[4]; its forces and Lennard-Jones parameters have the same stride.
CLUSTER = 16
GROUP = LANES // 4  # clusters in one vector
EMPTY = -1  # the atom of a slot that only pads a cluster
FAR = -1e4  # nm; empty slot n lies at (n + 1) * FAR on each axis, out of reach of atoms and of other slots

# A thread's pair list is a stream of segments, each for one cluster and one periodic shift:
#   a header: the cluster's offset, the shift in box vectors a, b, c, and two counts;
#   that many (offset, mask) pairs, for neighbours with exclusions; then that many plain offsets.
# Both counts are padded to whole groups with a cluster of empty slots. An offset of END ends the stream.
# For atoms i and j, bit 4 i + j of a mask says "excluded", and bit 16 + 4 i + j "not this list's pair".
HEADER = 6
END = -1

DIRECT_BLOCK = 10 * LANES  # floats for each vector of atoms, in the loop without a list

# A team's control block has 64-bit words, in cache lines by who writes them.
LINE = 16  # words; Apple's cache lines are 128 bytes long
SHARES_DONE, STOP = 0, 1
JOB, FIRST_PHASE = LINE, LINE + 1  # the address of the current job, and the phase that it starts with
ACQUIRE, RELEASE = LINE + 2, LINE + 3  # the addresses of the functions that take and release a lock
# Then come two lines for each thread.
THREAD_WORDS = 2 * LINE
UNCLAIMED = 2 * LINE  # the first phase in which its share has not been claimed
ASLEEP, LOCK = 3 * LINE, 3 * LINE + 1  # whether it sleeps, and the address of the lock on which it does

# A job is one walk through a table of kernels. Its words are:
TABLE = 0  # the address of a row for each kernel: its own address, and that of its arguments
STARTS = 1  # the address of a list of each phase's first row, which ends with the number of rows
PHASES = 2
SLOTS = 3  # the address of each row's place among the times
TICKS = 4  # the address of each share's times: when it last ended a kernel, then work and wait for each slot
PITCH = 5  # words from one share's times to the next; 0 if the walk is not timed


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """With cache lines to itself."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + 256, np.uint8)
    return raw[-raw.ctypes.data % 128 :][:size].view(dtype).reshape(shape)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
