"""A checkpoint as the start of a new run."""

from dataclasses import replace
from pathlib import Path

from mdlite.errors import InputError
from mdlite.io.checkpoint import Checkpoint, read_checkpoint
from mdlite.io.finished import kept_constraints, would_add_constraints
from mdlite.io.gro import Configuration
from mdlite.io.groups import attach_groups
from mdlite.io.mdp import read_mdp
from mdlite.io.topology import POSITION_RESTRAINTS, TopologyOptions
from mdlite.physics.centers import started
from mdlite.settings import Settings
from mdlite.system import System


def checkpoint_configuration(path: Path) -> tuple[Configuration, str]:
    """Its coordinates alone, for another topology, and a note for the log."""
    checkpoint = read_checkpoint(path)
    now = checkpoint.current
    if now.jigs or now.user_terms or now.nonbonded_terms or now.metadynamics or now.calculators:
        raise InputError(f"{path}: a topology cannot describe its jigs, user terms or metadynamics. Leave out --top.")
    labels = now.residue_numbers, now.residue_names.astype("U5"), now.atom_names.astype("U5")
    return Configuration(path, now.title, *labels, now.positions, now.velocities, now.box), _note(path, checkpoint)


def load_checkpoint(path: Path, mdp: str | Path | None, index: str | Path | None) -> tuple[System, Settings]:
    """With its own topology, and its own settings unless there is an .mdp file."""
    checkpoint = read_checkpoint(path)
    system, note = checkpoint.current, _note(path, checkpoint)
    if not mdp:
        # The steps count from the start again, so the old seed would repeat the old noise.
        onward = replace(checkpoint.current_settings, seed=None, continuation=True, draw_velocities=False)
        onward = replace(onward, start_time=checkpoint.settings.start_time, add_flow=False)
        elapsed = checkpoint.current_settings.start_time - onward.start_time
        elapsed += (checkpoint.step - onward.first_step) * onward.time_step
        pull = (replace(each, reference=each.reference_at(elapsed)) for each in started(checkpoint.system, onward))
        onward = replace(onward, pull=tuple(pull))  # a moving reference goes on from where it is
        return system, replace(onward, notes=(f"{note} The topology and the settings are that run's.",))
    settings, options = read_mdp(Path(mdp))
    if reason := _needs_topology(system, options):
        raise InputError(f"{mdp}: {reason}, and {path} holds only the finished topology. Give --top as well.")
    notes = f"{note} The topology is that run's.", *kept_constraints(path, system, mdp, options)
    settings = replace(settings, notes=(*notes, *settings.notes))
    return attach_groups(system, settings, Path(index) if index else None)


def _needs_topology(system: System, options: TopologyOptions) -> str:
    """The reason, or nothing if the checkpoint's own topology will do."""
    if options.macros or system.terms.keys() & POSITION_RESTRAINTS:
        return "`define` decides which parts of a topology act, such as position restraints"
    if options.distance_restraints or "distance_restraint" in system.terms:
        return "`disre` and its options decide how distance restraints act"
    if options.coupling or options.perturbed != bool(system.state_b):
        return "free-energy and couple-moltype decide what the topology's states A and B are"
    if options.mass_factor != 1:
        return "mass-repartition-factor changes the topology"
    differs = (options.constraints != "none") != bool(system.constraints) and (system.terms or system.constraints)
    if differs or would_add_constraints(system, options.constraints):
        return f"constraints = {options.constraints} changes the topology"
    return ""


def _note(path: Path, checkpoint: Checkpoint) -> str:
    end = checkpoint.settings.first_step + checkpoint.settings.steps
    note = f"The starting state is step {checkpoint.step:,} of {path}"
    return f"{note}, which was due to go on to step {end:,}." if checkpoint.step < end else f"{note}."
