"""Spread the replicas over the ranks, and each rank's over its GPUs or its cores."""

import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdlite import limits
from mdlite.backends import backend_class
from mdlite.backends.cpu import target
from mdlite.backends.interface import Device, Request
from mdlite.cache import recall, remember
from mdlite.devices import SURELY_PARALLEL, choice_entry, gpus, open_checked, time_on
from mdlite.engine.stepping.replica import ReplicaSpecification
from mdlite.ensemble.background import BackgroundCpu
from mdlite.ensemble.ranks import Ranks
from mdlite.ensemble.replica_batch import ReplicaBatch
from mdlite.ensemble.specifications import Group
from mdlite.errors import InputError, SimulationError

CPU_BYTES_PER_ATOM = 600  # the least that a replica with a pair list needs

log = logging.getLogger("mdlite")


class Placement:
    """`device` is None for all of a backend's. `threads` is each rank's ceiling."""

    def __init__(
        self,
        specifications: Sequence[ReplicaSpecification],
        groups: list[Group],
        ranks: Ranks,
        device: int | None,
        threads: int | None,
        fft: str,
        precise_maths: bool,
    ) -> None:
        if ranks.size > len(specifications):
            raise InputError(
                f"{ranks.size} ranks are too many for {len(specifications)} replicas, since one system does not span "
                f"devices. Start {len(specifications)} or fewer."
            )
        if threads is not None and threads < 1:
            raise InputError(f"--threads must be at least 1, not {threads}")
        self._specifications, self._groups, self._ranks = specifications, groups, ranks
        self._device, self._fft = device, fft
        blocks = np.array_split(np.arange(len(specifications)), ranks.size)  # so that neighbours mostly share a rank
        self.rank_of = [rank for rank, block in enumerate(blocks) for _ in block]
        self._numbers: list[int] = blocks[ranks.rank].tolist()
        cores = ranks.own_part_of(target.performance_cores())
        self._threads = threads or cores
        # A replica's rounding depends on its thread count, so all but large ones have one, wherever they run.
        atoms = min(len(specification.system) for specification in specifications)
        spare = min(ranks.each(lambda: self._threads // len(self._numbers)))
        self._request = Request(atoms, device or 0, max(1, min(spare, atoms // (2 * SURELY_PARALLEL))), precise_maths)

    def fastest_backend(self) -> tuple[str, str]:
        """Its name, and the reason for the log. It times one device's share of the largest group."""
        offered = list(dict.fromkeys(backend for backend, _ in gpus()))
        if not offered:
            return "cpu", "no GPU is usable"
        system, settings, *_ = max(self._groups, key=lambda group: len(group.numbers)).template
        entry = choice_entry(system, settings, offered, self._threads, self._device, self._fft, len(self._numbers))
        if stored := recall(entry):
            backend, reason = stored.decode().split(" ", 1)
            return backend, reason
        times, rounds = {}, math.ceil(len(self._groups) / self._ranks.size)
        for backend in offered if self._device else ["cpu", *offered]:
            try:
                devices = self._open(backend)
            except (InputError, SimulationError) as error:
                log.warning("Skipping %s: %s", backend, error)
                continue
            share = math.ceil(len(self._numbers) / len(devices))
            sharing = math.ceil(share / rounds)
            times[backend] = time_on(system, settings, devices[0], self._fft, sharing) * share / sharing
        best = min(times, key=times.__getitem__, default=offered[0])
        timed = ", ".join(f"{time:.3g} on {backend}" for backend, time in times.items())
        reason = f"the fastest in a short timing (µs/step: {timed})"
        if times.keys() >= set(offered) and all(map(math.isfinite, times.values())):
            remember(entry, f"{best} {reason}".encode())
        return best, reason

    def replica_batches(self, backend: str) -> list[ReplicaBatch]:
        """This rank's. Each device takes an equal part, and has a batch for each group in that."""
        devices, ours = self._open(backend), set(self._numbers)
        places = [(place, number) for place, group in enumerate(self._groups) for number in group.numbers]
        parts = np.array_split([pair for pair in places if pair[1] in ours], len(devices))
        return [
            ReplicaBatch(
                self._groups[place], {number: self._specifications[number] for _, number in pairs}, device, self._fft
            )
            for device, part in zip(devices, parts)
            for place, pairs in itertools.groupby(part.tolist(), lambda pair: pair[0])
        ]

    def _open(self, backend: str) -> list[Device]:
        """The CPU is listed once for each team of threads."""
        count, request = len(self._numbers), self._request
        if backend != "cpu":
            place = self._ranks.local_rank, self._ranks.local_size
            numbers = local_gpus(backend, *place)[:count] if self._device is None else [self._device]
            return [open_checked(backend, replace(request, device=number), self._fft) for number in numbers]
        needed = CPU_BYTES_PER_ATOM * sum(len(self._specifications[number].system) for number in self._numbers)
        if needed > limits.MEMORY:
            raise InputError(
                f"{count:,} replicas need more than this machine's {limits.MEMORY / 2**30:.0f} GiB of memory. "
                "Use fewer, or more machines."
            )
        teams = min(count, self._threads // (request.threads or 1))
        return [BackgroundCpu(request, teams) if teams > 1 else open_checked("cpu", request, self._fft)] * teams


def local_gpus(backend: str, rank: int, size: int) -> list[int]:
    """The `size` ranks in a machine deal out its GPUs, and share them if there are too few."""
    found = [number for number, listed in enumerate(backend_class(backend).listing()) if listed.is_gpu] or [0]
    return found[rank::size] or [found[rank % len(found)]]
