"""How buffers are stored on a GPU. kernels/common.h has the other side of the fixed-point layouts."""

import math

import numpy as np

from mdlite.plan import Accumulator, Buffer, Sums

FIXED_SCALE = 2**24
ALIGNMENT = 4096  # bytes from one replica's copy to the next, so that each can be a sub-buffer on any device
WATCHED_ALIGNMENT = 256  # for the small buffers that come back with every submission


def size_of(buffer: Buffer) -> int:
    """Bytes of one replica's copy."""
    if isinstance(buffer, Accumulator | Sums):
        return buffer.shape[0] * 8 * (4 if isinstance(buffer, Accumulator) else 2)
    return math.prod(buffer.shape) * buffer.dtype.itemsize


def stride_of(buffer: Buffer, replicas: int) -> int:
    """Bytes from one replica's copy to the next."""
    alignment = WATCHED_ALIGNMENT if buffer.watched else ALIGNMENT
    return 0 if buffer.shared or replicas == 1 else -(-size_of(buffer) // alignment) * alignment


def total_size_of(buffer: Buffer, replicas: int) -> int:
    """Bytes of all replicas' copies: never 0, and a whole number of float4."""
    return (size_of(buffer) + stride_of(buffer, replicas) * (replicas - 1)) // 16 * 16 + 16


def encode(buffer: Buffer, data: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(data, buffer.dtype).reshape(buffer.shape).reshape(-1).view(np.uint8)


def decode(buffer: Buffer, raw: np.ndarray) -> np.ndarray:
    if isinstance(buffer, Sums):
        totals, invalid = raw.view(np.int64).reshape(-1, 2).T
        return np.where(invalid, np.nan, totals / FIXED_SCALE)
    return raw.view(buffer.dtype).reshape(buffer.shape)
