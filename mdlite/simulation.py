"""The Python interface: a run that can be continued, and single evaluations."""

import logging
import math
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlite.backends.interface import Request
from mdlite.devices import open_checked, open_fastest
from mdlite.engine.diagnostics.input_checks import describe_atom, prepared
from mdlite.engine.diagnostics.summary import summary
from mdlite.engine.evaluator import Evaluation, Evaluator
from mdlite.engine.reporting import Frame, Runner, Subscription
from mdlite.engine.stepping.starting import check_dynamics, checked_velocities, start
from mdlite.engine.stepping.stepper import Stepper
from mdlite.errors import InputError, SimulationError
from mdlite.io.checkpoint import SUFFIX, Checkpoint, read_checkpoint, write_checkpoint
from mdlite.jigs import Jig
from mdlite.run.changes import refuse_changes
from mdlite.run.files import RunFiles
from mdlite.run.production import Schedule, Timing, last_step, produce
from mdlite.run.safety import check_output, replacing
from mdlite.settings import Settings
from mdlite.system import System

log = logging.getLogger("mdlite")


def evaluate(
    system: System,
    settings: Settings,
    *,
    backend: str = "auto",
    device: int = 0,
    threads: int | None = None,
    fft: str = "auto",
    precise_maths: bool = False,
) -> Evaluation:
    """Energies, forces and virial of the positions as they are. Settings that only affect dynamics are ignored."""
    system = prepared(system, settings)
    opened = open_checked(backend, Request(len(system), device, threads, precise_maths), fft)
    result = Evaluator(system, settings, opened, fft)(system.positions)
    if not (math.isfinite(result.potential) and np.isfinite(result.forces).all()):
        atom = int(np.argmax(np.linalg.norm(result.forces, axis=1)))
        raise InputError(
            f"the force on atom {atom + 1} ({describe_atom(system, atom)}) is too large to compute: "
            "it is too close to another atom. Move or remove one of them."
        )
    return result


class Simulation:
    """Dynamics of `system`. The same seed, device and thread count give the same bits.

    `threads` is a ceiling. `batch_steps` is the most steps in one submission to the device; it changes no result.
    """

    def __init__(
        self,
        system: System,
        settings: Settings,
        *,
        backend: str = "auto",
        device: int = 0,
        threads: int | None = None,
        fft: str = "auto",
        precise_maths: bool = False,
        seed: int | None = None,
        batch_steps: int | None = None,
    ) -> None:
        check_dynamics(settings)
        if (batch_steps is not None and batch_steps < 1) or (seed or 0) < 0:
            raise InputError("batch_steps must be 1 or more, and the seed 0 or more.")
        self.settings = settings
        self.seed = next(given for given in (seed, settings.seed, secrets.randbits(32)) if given is not None)
        self._asked = settings if seed is None else replace(settings, seed=seed)
        self._start = system = prepared(system, settings)
        request, reason = Request(len(system), device, threads, precise_maths), ""
        if backend == "auto":
            opened, reason = open_fastest(system, settings, request, fft)
        else:
            opened = open_checked(backend, request, fft)
        self._idle_stepper = Stepper(system, settings, opened, fft, self.seed)
        start(self._idle_stepper, settings)
        self._idle_stepper.compile()
        self._runner = Runner(self._idle_stepper, settings, batch_steps)
        self._device, self._reason = opened, reason

    def __str__(self) -> str:
        return summary(self._idle_stepper.replicas[0], self._device, self._reason, self.seed)

    def add_reporter(self, reporter: Callable[[Frame], object], every: int, *, atoms: bool = False) -> None:
        """Call `reporter(frame)` at each step that is a multiple of `every`. With `atoms`, frames carry the arrays."""
        if every < 1:
            raise InputError(f"a reporter's interval must be 1 or more steps, not {every}.")
        self._runner.subscriptions.append(Subscription(reporter, every, atoms))

    def run(self, steps: int) -> None:
        """Take `steps` more steps. After a SimulationError the simulation stands at its last good step."""
        if steps < 0 or steps != int(steps):
            raise InputError(f"steps must be a whole number, 0 or more, not {steps}.")
        self._runner.run(self._stepper.step + int(steps), lambda: False)

    def run_to_files(
        self,
        prefix: str | Path = "md",
        *,
        resume: bool = False,
        checkpoint_every: int | None = None,
        max_hours: float | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> Timing:
        """Do what `mdlite run` does: go on until `settings.steps` are done, writing PREFIX.gro, .xtc, .csv and so on.

        With `resume`, first go to the checkpoint of that prefix, if it has one.
        `progress(step)` is called at the start and after each batch; if it returns True, the run stops in good order.
        """
        schedule, stepper = Schedule(checkpoint_every, max_hours), self._stepper
        with RunFiles(prefix, self._start, self._asked) as files:
            checkpoint = next(files.checkpoints(), None) if resume else None
            if checkpoint:
                self._restore(checkpoint)
            files.open(checkpoint, str(self))
            first, end = stepper.step, last_step(self.settings)
            if resume:
                note = self._resumption(checkpoint) if checkpoint else f"{prefix} has no checkpoint: starting afresh."
                log.info(note)
                files.log.write(note)
            del checkpoint  # as large as the run's own state
            end = None if end is None else max(first, end)
            seconds = produce(
                self._runner, stepper, files, end, schedule, self._checkpoint, progress or (lambda _: None)
            )
            timing = Timing(stepper.step - first, seconds, self.settings.time_step)
            files.log.write(timing)
        return timing

    def save_checkpoint(self, path: str | Path) -> None:
        """Keep the whole state in a .checkpoint file. One that is there is replaced atomically."""
        if Path(path).suffix.lower() != SUFFIX:
            raise InputError(f"{path}: the name of a checkpoint must end in {SUFFIX}.")
        check_output(Path(path))
        with replacing(Path(path)) as draft:
            write_checkpoint(draft, self._checkpoint())

    def load_checkpoint(self, path: str | Path) -> None:
        """Go to a checkpoint of a simulation that was made from the same system and settings, on any device."""
        checkpoint = read_checkpoint(Path(path))
        refuse_changes(Path(path), checkpoint, self._start, self._asked)
        self._restore(checkpoint)

    def frame(self) -> Frame:
        """The current step, with its energies and arrays."""
        frames: list[Frame] = []
        self._require_idle()
        self._runner.report_now([Subscription(frames.append, 1, atoms=True)])
        return frames[0]

    @property
    def step(self) -> int:
        return self._stepper.step

    @property
    def box(self) -> np.ndarray:
        return self._stepper.plan.state.read_box(self._stepper.executor)

    @property
    def positions(self) -> np.ndarray:
        """A copy, in nm, continuous across the periodic boundaries. Assign a whole array to change them."""
        return self._stepper.plan.state.read_positions(self._stepper.executor)

    @positions.setter
    def positions(self, positions: np.ndarray) -> None:
        moved = prepared(replace(self._stepper.system, positions=positions, box=self.box), self.settings)
        self._stepper.set_positions(moved.positions, moved.box)

    @property
    def velocities(self) -> np.ndarray:
        """A copy, in nm/ps, half a step before the positions. Assign a whole array to change them."""
        return self._stepper.plan.state.read_velocities(self._stepper.executor)

    @velocities.setter
    def velocities(self, velocities: np.ndarray) -> None:
        self._stepper.set_velocities(checked_velocities(velocities, len(self._stepper.system)))

    @property
    def jigs(self) -> tuple[Jig, ...]:
        """With the motors' progress. Assign the same jigs with other settings to change those."""
        return self._stepper.current_jigs()

    @jigs.setter
    def jigs(self, jigs: tuple[Jig, ...]) -> None:
        self._stepper.set_jigs(jigs)

    @property
    def system(self) -> System:
        """The system as it is now."""
        return self._stepper.current_system()

    def _checkpoint(self) -> Checkpoint:
        stepper, settings = self._stepper, replace(self.settings, seed=self.seed)
        return Checkpoint.of(self._start, settings, self._device_name, stepper.step, self.system, stepper.save())

    def _restore(self, checkpoint: Checkpoint) -> None:
        assert checkpoint.settings.seed is not None
        self._stepper.restore(checkpoint.state)
        self.seed = checkpoint.settings.seed
        for subscription in self._runner.subscriptions:
            subscription.last_step = None if subscription.last_step != self.step else self.step

    def _resumption(self, checkpoint: Checkpoint) -> str:
        note, end = f"Resuming from step {self.step}.", last_step(self.settings)
        if end is not None and self.step >= end:
            note += f" Its {self.settings.steps:,} steps are done; ask for more in all to extend the run."
        if checkpoint.device != self._device_name:
            note += f" It ran on {checkpoint.device}, so the rounding differs from here on."
        return note

    @property
    def _device_name(self) -> str:
        return f"{self._device.backend} ({self._device.description})"

    @property
    def _stepper(self) -> Stepper:
        self._require_idle()
        return self._idle_stepper

    def _require_idle(self) -> None:
        if self._runner.reporting:
            raise SimulationError(
                "a reporter runs beside the next steps, so it must use its frame, not the simulation."
            )
