"""Where a team of threads has to wait: before a launch that may see what one since the last barrier changes.

On the CPU, a loop may say that it adds to any buffer of which each thread changes a part that only it touches.
"""

from collections.abc import Sequence
from functools import cache

from mdlite.plan import Buffer, Launch, Use
from mdlite.plan.dependencies import clash, uses

_Uses = frozenset[tuple[Buffer, Use]]


def barriers_after(launches: Sequence[Launch]) -> list[bool]:
    @cache
    def follow(earlier: _Uses, launch: Launch) -> tuple[bool, _Uses]:
        own = uses(launch)
        waits = any(buffer in own and clash(own[buffer], use) for buffer, use in earlier)
        return waits, frozenset(own.items()) if waits else earlier.union(own.items())

    before, earlier = [], _Uses()
    for launch in launches:
        waits, earlier = follow(earlier, launch)
        before.append(waits)
    return [*before[1:], False]
