"""Independent launches side by side, for the APIs that have in-order queues with events between them."""

from collections.abc import Sequence
from typing import Any, Protocol

from mdlite.plan import DeviceCall, Launch
from mdlite.plan.dependencies import Placement, needs, on_queues


class Queue(Protocol):
    def run(self, command: Any) -> None: ...

    def signal(self) -> Any:
        """An event that follows all that is in the queue now."""

    def wait_for(self, event: Any) -> None:
        """Hold back all that is put in the queue from now on."""


class Branches:
    """Commands dealt out to queues. They fork from the first queue and join it again; libraries use the last."""

    def __init__(
        self, queues: Sequence[Queue], commands: Sequence[Any], launches: Sequence[Launch], side_by_side_adds: bool
    ) -> None:
        """Without their `launches`, the commands run in order."""
        placed = [Placement(0, ())] * len(commands)
        if launches and len(queues) > 1:
            pinned = [len(queues) - 1 if isinstance(launch, DeviceCall) else None for launch in launches]
            placed = on_queues(needs(launches, side_by_side_adds), len(queues), pinned)
        awaited = {earlier for each in placed for earlier in each.awaited}
        self._main, self._others = queues[0], [queues[n] for n in sorted({each.queue for each in placed} - {0})]
        self._steps = [
            (queues[each.queue], each.awaited, command, number if number in awaited else None)
            for number, (command, each) in enumerate(zip(commands, placed, strict=True))
        ]

    def enqueue(self) -> None:
        events: dict[int, Any] = {}
        for queue in self._others:
            queue.wait_for(self._main.signal())
        try:
            for queue, awaited, command, signalled in self._steps:
                for earlier in awaited:
                    queue.wait_for(events[earlier])
                queue.run(command)
                if signalled is not None:
                    events[signalled] = queue.signal()
        finally:
            for queue in self._others:
                self._main.wait_for(queue.signal())
