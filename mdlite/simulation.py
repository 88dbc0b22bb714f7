"""The Python interface: a run that can be continued, and steered between its steps."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mdlite.arguments import checked
from mdlite.backends.interface import Request
from mdlite.devices import open_checked, open_fastest
from mdlite.engine.diagnostics.input_checks import checked_array, prepared, with_box
from mdlite.engine.diagnostics.jig_checks import adjusted_jigs
from mdlite.engine.diagnostics.summary import first_velocities, summary
from mdlite.engine.reporting import Frame, Runner, Subscription
from mdlite.engine.stepping.replica import Replica, ReplicaSpecification
from mdlite.engine.stepping.saving import SavedState, restore, save
from mdlite.engine.stepping.starting import check_dynamics, start
from mdlite.engine.stepping.steering import OF_THE_OUTPUT, adjusted_settings
from mdlite.engine.stepping.stepper import Stepper
from mdlite.errors import InputError, SimulationError, warn
from mdlite.io.checkpoint import SUFFIX, Checkpoint, write_checkpoint
from mdlite.io.writing import replacing
from mdlite.jigs import Jig
from mdlite.run.changes import refuse_changes
from mdlite.run.files import RunFiles, newest_readable
from mdlite.run.production import Schedule, Timing, last_step, produce
from mdlite.run.safety import check_output
from mdlite.settings import Settings
from mdlite.system import System

log = logging.getLogger("mdlite")


@checked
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
        check_dynamics(system, settings)
        if (batch_steps is not None and batch_steps < 1) or (seed or 0) < 0:
            raise InputError("batch_steps must be 1 or more, and the seed 0 or more.")
        chosen = next(given for given in (seed, settings.seed, secrets.randbits(32)) if given is not None)
        self._first_settings, self._asked_seed = settings, settings.seed if seed is None else seed
        system = prepared(system, settings)
        self._start = replace(system, velocities=None)  # only the first step needs them
        self._first_velocities = first_velocities(system, settings)
        request, reason = Request(len(system), device, threads, precise_maths), ""
        if backend == "auto":
            opened, reason = open_fastest(system, settings, request, fft)
        else:
            opened = open_checked(backend, request, fft)
        self._own_stepper = Stepper(
            ReplicaSpecification(self._start, settings, chosen), opened, fft, batch_steps=batch_steps
        )
        start(self._own_stepper, [system])
        self._runner, self._reason = Runner(self._own_stepper), reason

    def __str__(self) -> str:
        return summary(self._own_stepper, 0, self._reason, self._first_velocities)

    def __setattr__(self, name: str, value: object) -> None:
        if type(self) is Simulation and not name.startswith("_") and not hasattr(Simulation, name):
            warn(
                f"a Simulation has no '{name}', so this changes nothing in the run. Assign its settings, as in "
                "simulation.settings = dataclasses.replace(simulation.settings, ...), or its positions, velocities, "
                "box or jigs."
            )
        super().__setattr__(name, value)

    def add_reporter(self, reporter: Callable[[Frame], object], every: int, *, atoms: bool = False) -> None:
        """Call `reporter(frame)` at each step that is a multiple of `every`. With `atoms`, frames carry the arrays.

        A reporter that raises StopSimulation ends the run at that step.
        """
        if every < 1:
            raise InputError(f"a reporter's interval must be 1 or more steps, not {every}.")
        if not self._runner.reporting:
            self._own_stepper.settle()  # a batch that is queued may not observe this reporter's step
        self._runner.subscriptions.append(Subscription(reporter, every, atoms))

    def run(self, steps: int) -> None:
        """Take `steps` more steps. After any exception the simulation stands at `step`, as if it had run to there."""
        if steps < 0:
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
        with RunFiles(prefix, self._start, replace(self.settings, seed=self._asked_seed)) as files:
            checkpoint = next(files.checkpoints(), None) if resume else None
            exact = self._restore(checkpoint) if checkpoint else True
            files.open(checkpoint, str(self))
            first, end = stepper.step, last_step(self.settings)
            if resume:
                afresh = f"{prefix} has no checkpoint: starting afresh."
                note = self._resumption(checkpoint, exact) if checkpoint else afresh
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
        """Go to a checkpoint of a simulation that was made from the same system and settings, on any device.

        If a run's newest checkpoint is damaged or missing, the one before it serves, with a warning.
        """
        found, checkpoint = newest_readable(Path(path))
        if found != Path(path):
            warn(f"{path} is damaged or missing, so the simulation goes to step {checkpoint.step} of {found}.")
        refuse_changes(found, checkpoint, self._start, replace(self.settings, seed=self._asked_seed))
        self._restore(checkpoint)

    def frame(self) -> Frame:
        """The current step, with its energies and arrays."""
        frames: list[Frame] = []
        self._require_idle()
        self._runner.report_now([Subscription(frames.append, 1, atoms=True)])
        return frames[0]

    @property
    def step(self) -> int:
        self._require_idle()
        return self._own_stepper.step

    @property
    def seed(self) -> int:
        return self._own_stepper.specifications[0].seed

    @property
    def settings(self) -> Settings:
        """Assign others to change temperatures, pressures, the time step, the number of steps or the output."""
        return self._own_stepper.specifications[0].settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if not isinstance(settings, Settings):
            raise InputError("settings must be a Settings object. Use dataclasses.replace(simulation.settings, ...).")
        settings = adjusted_settings(self._first_settings, self.settings, settings, self.step)
        self._stepper.set_parameters(self._replica.system, settings)

    @property
    def box(self) -> np.ndarray:
        """A copy, in nm. Assigning another leaves the positions as they are."""
        return self._stepper.state.read_box(self._replica.executor)

    @box.setter
    def box(self, box: np.ndarray) -> None:
        moved = prepared(with_box(replace(self._replica.system, positions=self.positions), box), self.settings)
        self._stepper.set_box(moved.box, moved.positions)

    @property
    def positions(self) -> np.ndarray:
        """A copy, in nm, continuous across the periodic boundaries. Assign a whole array to change them."""
        return self._stepper.state.read_positions(self._replica.executor)

    @positions.setter
    def positions(self, positions: np.ndarray) -> None:
        moved = prepared(replace(self._replica.system, positions=positions, box=self.box), self.settings)
        self._stepper.set_positions(moved.positions, moved.box)

    @property
    def velocities(self) -> np.ndarray:
        """A copy, in nm/ps, half a step before the positions unless with md-vv. Assign a whole array to change them."""
        if self._stepper.plan.stores_plain_velocities:
            return self._replica.velocities()
        return np.asarray(self.system.velocities)

    @velocities.setter
    def velocities(self, velocities: np.ndarray) -> None:
        given, plan = checked_array("velocities", velocities, (len(self._start), 3)), self._stepper.plan
        self._stepper.set_velocities(plan.with_flow(given, self._replica.executor, plan.state, sign=-1))

    @property
    def jigs(self) -> tuple[Jig, ...]:
        """The jigs, with the motors' progress. Assign the same jigs with other settings to change those."""
        return self.system.jigs

    @jigs.setter
    def jigs(self, jigs: tuple[Jig, ...]) -> None:
        system = self._replica.system
        self._stepper.set_parameters(replace(system, jigs=adjusted_jigs(system.jigs, jigs)), self.settings)

    @property
    def system(self) -> System:
        """The system as it is now."""
        return self._stepper.current_systems()[0]

    def _checkpoint(self) -> Checkpoint:
        settings = replace(
            self._first_settings, seed=self.seed, **{name: getattr(self.settings, name) for name in OF_THE_OUTPUT}
        )
        return Checkpoint(self._start, settings, self._stepper.device.label, *save(self._stepper)[0])

    def _restore(self, checkpoint: Checkpoint) -> bool:
        exact = restore(self._stepper, [SavedState(checkpoint.portable, checkpoint.exact)])
        for subscription in self._runner.subscriptions:
            subscription.last_step = None if subscription.last_step != self.step else self.step
        return exact

    def _resumption(self, checkpoint: Checkpoint, exact: bool) -> str:
        note, end = f"Resuming from step {self.step}.", last_step(self.settings)
        if end is not None and self.step >= end:
            note += f" Its {self.settings.steps:,} steps are done; ask for more in all to extend the run."
        if not exact or checkpoint.device != self._stepper.device.label:
            origin = checkpoint.device if exact else "another version of mdlite"
            note += f" It ran on {origin}, so the rounding differs from here on."
        return note

    @property
    def _stepper(self) -> Stepper:
        self._require_idle()
        self._own_stepper.settle()
        return self._own_stepper

    @property
    def _replica(self) -> Replica:
        return self._stepper.replicas[0]

    def _require_idle(self) -> None:
        if self._runner.reporting:
            raise SimulationError(
                "a reporter is called while the next steps are under way, so it must use its frame, not the simulation."
            )
