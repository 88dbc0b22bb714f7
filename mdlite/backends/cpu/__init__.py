"""The CPU backend: formulas compiled over SIMD lanes, hot loops in numba, and a team of threads."""

from collections.abc import Sequence

from mdlite import limits
from mdlite.backends.cpu import target
from mdlite.backends.cpu.cluster_loops import ClusterLoops
from mdlite.backends.cpu.compiler import compile_side_by_side
from mdlite.backends.cpu.direct_loops import DirectLoops
from mdlite.backends.cpu.executor import CpuExecutor
from mdlite.backends.cpu.layout import MASK_BITS
from mdlite.backends.cpu.queued import QueuedExecutor
from mdlite.backends.cpu.team import TEAM_LOOPS
from mdlite.backends.interface import LARGE, Device, Executor, ListCosts, Listing, Loops, PairProblem, Request
from mdlite.errors import InputError
from mdlite.plan import Buffer, Launch, Loop, Map, Together

ATOMS_PER_THREAD = 50  # with fewer, the barriers cost more than another thread gains
ATOMS_PER_SHARE = 1000  # at least, before a thread's work is cut into more shares; each has a layer of forces
MOST_SHARES_PER_THREAD = 4


class CpuDevice(Device):
    backend = "cpu"
    list_costs = ListCosts(search=1.5, prune=0.3, reach=1.0)
    fuses_terms = True

    def __init__(self, request: Request) -> None:
        if request.device:
            raise InputError(f"the cpu backend has only device 0, not {request.device}; use --threads to limit it")
        self._cores = ceiling = request.threads or target.performance_cores()
        self._is_large = request.atoms > LARGE
        self.threads = max(1, min(ceiling, request.atoms // ATOMS_PER_THREAD))
        finest = min(request.atoms // ATOMS_PER_SHARE, MASK_BITS) // self.threads if self.threads > 1 else 1
        self.shares = self.threads * max(1, min(finest, MOST_SHARES_PER_THREAD))  # of each launch's work
        self.runs_beside_host = self.threads > 1 and not self._is_large
        threads = f"{self.threads} threads" if self.threads > 1 else "1 thread"
        self.description = f"{target.NAME}, {target.LANES} lanes, {threads}"

    @classmethod
    def listing(cls) -> list[Listing]:
        name = f"{target.NAME}, {target.LANES} lanes, {target.performance_cores()} cores"
        return [Listing(name, limits.MEMORY, is_gpu=False)]

    def loops(self, problem: PairProblem) -> Loops:
        # A list costs twice as much for each pair that it holds. Without one, exclusions take a bit for every pair.
        crowded = problem.close_share > 0.45 and len(problem.lennard_jones) <= 80 * self.small_system
        if self.is_small(problem) or (crowded and problem.nearest_image):
            return DirectLoops(problem, self.shares)
        return ClusterLoops(problem, self.shares, self.shares // self.threads)

    def compile(self, launches: Sequence[Launch]) -> None:
        parts = [part for each in launches for part in (each.maps if isinstance(each, Together) else [each])]
        kernels = [part for part in dict.fromkeys(parts) if isinstance(part, Map | Loop)]
        compile_side_by_side([*kernels, *TEAM_LOOPS], self._cores, saves_memory=self._is_large)

    def load(self, buffers: Sequence[Buffer], replicas: int = 1) -> Executor:
        if self.runs_beside_host and replicas == 1:
            return QueuedExecutor(buffers, self.threads, self.shares)
        return CpuExecutor(buffers, replicas, self.threads, self.shares)
