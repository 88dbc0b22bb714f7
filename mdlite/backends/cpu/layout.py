"""Memory layouts that the loops and the code that allocates for them agree on."""

import ctypes
import math
import mmap
import sys
from contextlib import suppress

import numpy as np

from mdlite.backends.cpu.target import LANES
from mdlite.plan import Array

SUMS_PITCH = 128  # doubles from one share's Sums to the next
SMALLEST_SPLIT_PLANE = 64 * 64  # grid points
LEAST_RELEASED = 4_000_000  # bytes; a smaller array is not worth the page faults when it is next used

# Atoms are sorted into columns along x, and each column is cut into clusters of four slots.
# In a solvated system each cluster is instead one molecule, or a piece of one (`molecules.py`), made whole.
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
RUN, HALF_RUN = 16, 8  # clusters that one word of a searched list can name; see `loops/searched.py`

DIRECT_BLOCK = 10 * LANES  # floats for each vector of atoms, in the loop without a list

# Each share of the work adds its forces to a layer of its own. A mask says which layers hold some for an atom or a
# block of clusters: it has a bit for each share, or for each few if there are more shares than bits.
MASK_BITS = 64
BLOCK_SHIFT = 3
BLOCK = 1 << BLOCK_SHIFT  # clusters that have one mask
FIRST_BLOCKS = 768  # words in which a share notes the first blocks that it needs, after their count
FIRST_SHARES_LAYER = 2  # in an Accumulator of several shares; `layers.py` says what comes before it

# A team's control block has 64-bit words, in cache lines by who writes them. A pair of words is for the two tracks.
MAIN, SIDE = 0, 1
LINE = 16  # words; Apple's cache lines are 128 bytes long
EVENTS, STOP = 0, 1  # waiting threads watch the first, which changes with all that they might wait for
JOB = 2  # the address of the current job, or 0
PHASE = 3  # pair: the current phase of that job
OPENED = 5  # pair: the shares of each thread in all phases so far
ARRIVALS = 7  # pair: the groups of threads whose shares are done; in a team of one group, the shares themselves
JOINED = 9  # the tracks that have come to where they join
ACQUIRE, RELEASE = LINE, LINE + 1  # the addresses of the functions that take and release a lock
SHARES_PER_THREAD = LINE + 2
# Then come three lines for each thread.
THREAD_WORDS = 3 * LINE
CLAIMED = 2 * LINE  # pair: its shares that have been claimed
GROUP_ARRIVALS = 3 * LINE  # pair: the shares done in the group that it is the first of
ASLEEP, LOCK = 4 * LINE, 4 * LINE + 1  # whether it sleeps, and the address of the lock on which it does

# A job is one walk through a table of kernels. Its words are:
TABLE = 0  # the address of a row for each kernel: its own address, and that of its arguments
STARTS = 1  # the address of a list of each phase's first row, which ends with the number of rows
KINDS = 2  # the address of a list of each phase's kind
PHASES = 3
TICKS = 4  # the address of [share][row]: the thread that ran it, its start and its end; 0 if the walk is not timed
PLAIN, BESIDE, JOINING = range(3)  # a phase runs alone, or beside the next ones up to the end of a JOINING one
DONE, BEGUN = 0, 1  # two more words count the jobs of a submission


class PerShare(Array):
    """Room for each share of the work, of which it uses only a part, such as that around its atoms."""


def shares_per_bit(shares: int) -> int:
    return -(-shares // MASK_BITS)


def layer_count(shares: int) -> int:
    return round_up(shares, shares_per_bit(shares))


def splits_planes(shape: tuple[int, int, int], shares: int) -> bool:
    """Whether a plane of the grid is shared out, at the cost of four more barriers in a step."""
    return shares > shape[2] and shape[0] * shape[1] >= SMALLEST_SPLIT_PLANE


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype, sparse: bool = False) -> np.ndarray:
    """With cache lines to itself. Only the pages that are written take memory, and a `sparse` array has small ones."""
    size = math.prod(shape) * dtype.itemsize
    if sparse and sys.platform == "linux":
        pages = mmap.mmap(-1, size + 256, mmap.MAP_PRIVATE)
        with suppress(OSError):  # from a kernel that has no huge pages
            pages.madvise(mmap.MADV_NOHUGEPAGE)
        raw = np.frombuffer(pages, np.uint8)
    else:
        raw = np.zeros(size + 256, np.uint8)
    return raw[-raw.ctypes.data % 128 :][:size].view(dtype).reshape(shape)


def release_pages(array: np.ndarray) -> None:
    """On Linux, a large array's whole pages become zeros that take no memory."""
    if sys.platform == "linux" and array.nbytes >= LEAST_RELEASED:
        start, end = round_up(array.ctypes.data, mmap.PAGESIZE), array.ctypes.data + array.nbytes & -mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
