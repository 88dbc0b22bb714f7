"""The processes of an ensemble: one, or the ranks of an MPI communicator."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from mdlite.errors import InputError, SimulationError

# Where Open MPI, MPICH and its derivatives, and srun say how many processes they have started.
_SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"

Result = TypeVar("Result")


def launched_communicator() -> Any:
    """MPI's world if a launcher has started several processes, else None."""
    launched = next((int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ), 1)
    if launched == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second if it finds no MPI library
        raise InputError(f"{launched} processes need mpi4py ({error}). Install it with: pip install mpi4py") from None
    if MPI.COMM_WORLD.size != launched:
        raise InputError(
            f"{launched} processes were started, but MPI joins {MPI.COMM_WORLD.size}. "
            "Use the launcher of the MPI that mpi4py loads; with srun, try --mpi=pmix."
        )
    return MPI.COMM_WORLD


@contextmanager
def ending_together(communicator: Any) -> Iterator[None]:
    """For a whole program. Rank 0 alone reports an error that all ranks raise; any other ends the job at once."""
    try:
        yield
    except BaseException as error:
        if communicator is None:
            raise
        if not isinstance(error, InputError | SimulationError):
            print(f"mdlite: rank {communicator.rank}: {traceback.format_exc()}", file=sys.stderr, flush=True)
            communicator.Abort(1)
        if communicator.rank:
            sys.exit(2 if isinstance(error, InputError) else 1)  # MPI's own exit waits for rank 0
        raise


class Ranks:
    """Every rank makes the same calls. All work that can fail goes through `each`, so that no rank is left waiting."""

    def __init__(self, communicator: Any) -> None:
        self._communicator = communicator
        self.rank, self.size, self.local_rank, self.local_size = 0, 1, 0, 1  # the local ones count in this machine
        self._sharing_cores = 1
        if communicator is not None:
            from mpi4py import MPI

            machine = communicator.Split_type(MPI.COMM_TYPE_SHARED)
            self.rank, self.size = communicator.rank, communicator.size
            self.local_rank, self.local_size = machine.rank, machine.size
            allowed = os.sched_getaffinity(0) if sys.platform == "linux" else {0}
            self._sharing_cores = sum(bool(allowed & theirs) for theirs in machine.allgather(allowed))
            machine.Free()

    def each(self, work: Callable[[], Result]) -> list[Result]:
        """Every rank's result of its `work`. If it fails on any, all raise the first failure."""
        if self.size == 1:
            return [work()]
        result, failure = None, None
        try:
            result = work()
        except Exception as error:
            failure = error
        outcomes = self._communicator.allgather((result, failure and self._portable(failure)))
        for _, error_of_rank in outcomes:
            if error_of_rank:
                raise error_of_rank from failure
        return [each for each, _ in outcomes]

    def first(self, work: Callable[[], Result]) -> Result:
        """The result of rank 0, which alone does the work."""
        return self.each(work if self.rank == 0 else lambda: None)[0]  # type: ignore[return-value]

    def own(self, work: Callable[[], Result]) -> Result:
        """This rank's result, which stays here."""
        kept: list[Result] = []
        self.each(lambda: kept.append(work()))
        return kept[0]

    def merged(self, work: Callable[[], dict[int, Result]]) -> list[Result]:
        """The values of all ranks' dictionaries, in the order of their keys."""
        merged = {key: value for part in self.each(work) for key, value in part.items()}
        return [merged[key] for key in sorted(merged)]

    def deliver(self, outgoing: list[dict[int, Result]]) -> dict[int, Result]:
        """Send each rank its dictionary, and merge those that arrive."""
        arrived = self._communicator.alltoall(outgoing) if self.size > 1 else outgoing
        return {key: value for part in arrived for key, value in part.items()}

    def own_part_of(self, cores: int) -> int:
        """This rank's share of the cores that it may use, where other ranks in its machine may use the same ones."""
        return max(1, cores // self._sharing_cores)

    def _portable(self, error: Exception) -> Exception:
        """The error as one of mdlite's own, which can be pickled for the other ranks."""
        if isinstance(error, InputError | SimulationError):
            return type(error)(f"rank {self.rank}: {error}" if self.rank else str(error))
        if isinstance(error, MemoryError):
            return SimulationError(f"rank {self.rank}: the memory ran out. Allow more, or use fewer replicas.")
        cause = error if isinstance(error, OSError) else "".join(traceback.format_exception(error)).strip()
        return SimulationError(f"rank {self.rank}: {cause}")
