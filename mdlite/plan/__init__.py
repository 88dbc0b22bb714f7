"""What the engine hands to a backend: buffers, and launches that work on them."""

from mdlite.plan.buffers import Accumulator, Array, Buffer, Rows, Sums, Table
from mdlite.plan.launches import (
    DeviceCall,
    Fused,
    HostCall,
    Launch,
    Loop,
    Map,
    Together,
    Use,
    buffers_of,
    for_each,
    once,
    together,
)

__all__ = [
    "Accumulator",
    "Array",
    "Buffer",
    "DeviceCall",
    "Fused",
    "HostCall",
    "Launch",
    "Loop",
    "Map",
    "Rows",
    "Sums",
    "Table",
    "Together",
    "Use",
    "buffers_of",
    "for_each",
    "once",
    "together",
]
