"""From a PDB or mmCIF file to a solvated, equilibrated system. PDBFixer and OpenMM's Modeller place the atoms."""

import math
import random
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import openmm

from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.io.centering import Centering
from mdlite.io.saved import SUFFIX, save
from mdlite.io.whole import Unwrapper
from mdlite.io.writing import backed_up
from mdlite.openmm.check import check
from mdlite.openmm.conversion import convert
from mdlite.openmm.preparation import chains as chain_repair
from mdlite.openmm.preparation import equilibration as stages
from mdlite.openmm.preparation import repair, residues, solvent
from mdlite.openmm.preparation.forcefields import DEFAULT, ForceField
from mdlite.openmm.preparation.pdb import read_structure, write_pdb
from mdlite.openmm.preparation.report import Progress, Report
from mdlite.openmm.preparation.stereochemistry import check_stereochemistry
from mdlite.openmm.values import explained
from mdlite.run.safety import check_output
from mdlite.settings import Settings
from mdlite.system import System

# name: the least, the most, and the unit
RANGES = {
    "ph": (0, 14, ""),
    "salt": (0, 3, " mol/l"),
    "padding": (0.5, 10, " nm"),
    "temperature": (200, 500, " K"),
    "equilibration": (0, 10**6, " ps"),
    "longest_loop": (0, 100, " residues"),
    "seed": (0, math.inf, ""),
}


@checked
def prepare(
    structure: str | Path,
    *,
    forcefield: str | Path | Sequence[str | Path] = DEFAULT,
    output: str | Path | None = None,
    chains: str | Sequence[str] = (),
    remove: str | Sequence[str] = (),
    ph: float = 7.0,
    keep_hydrogens: bool = False,
    longest_loop: int = 12,
    padding: float = 1.0,
    salt: float = 0.15,
    temperature: float = 300.0,
    equilibration: float = 20.0,
    seed: int | None = None,
    backend: str = "auto",
    device: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[System, Settings]:
    """Do what `mdlite prepare` does, and return the equilibrated system with settings for production.

    With `output`, a name that ends in .mdlite, write that file and a .pdb beside it.
    Each choice goes to the logger "mdlite". `progress(stage, fraction)` is told how much of the work is done.
    """
    path, seed = Path(structure), secrets.randbits(31) if seed is None else seed
    lengths = {"padding": padding, "equilibration": equilibration, "longest_loop": longest_loop}
    _check_ranges(ph=ph, salt=salt, temperature=temperature, seed=seed, **lengths)
    if output is not None:
        _check_outputs(Path(output), path)
    report = Report(progress)
    report.stage("Reading", 0.0)
    fixer = read_structure(path, report)
    field = ForceField(_words(forcefield), report)
    report.say("Seed", str(seed))

    with _repeatable(seed) as platform, explained(f"{path}: cannot be repaired", "Check its atoms and residues."):
        fixer.platform = platform
        residues.select(fixer, _words(chains), _words(remove), report)
        residues.standardize(fixer, field, report)
        chain_repair.rebuild(fixer, longest_loop, keep_hydrogens, report)
        residues.check_parameters(fixer, field, path, report)
        observed = repair.heavy_atom_positions(fixer)
        report.stage("Adding atoms", 0.02)
        repair.add_heavy_atoms(fixer, seed, report)
        model = repair.add_hydrogens(fixer, ph, report)
        report.stage("Solvating", 0.06)
        solvent.solvate(model, field, padding, salt, report)
    source = field.create_system(model.topology, periodic=True)
    conversion = convert(source, model.topology, model.positions)

    settings = field.settings(temperature, report)
    engine: dict[str, Any] = {"backend": backend, "device": device, "threads": threads}
    system = stages.minimized(stages.restrained(conversion.system, observed, report), settings, engine, report)
    report.stage("Checking against OpenMM", 0.25)  # now that no clash hides the smaller forces
    check(conversion._replace(system=replace(conversion.system, positions=system.positions)), source)
    if equilibration:
        system = stages.equilibrated(system, settings, equilibration, seed, engine, report)
    system = replace(system, terms=conversion.system.terms, title=f"Prepared from {path.name}")
    system = replace(system, positions=Centering(system, settings, Unwrapper(system))(system.positions, system.box))
    check_stereochemistry(model.topology, system.positions, report)
    settings = replace(settings, continuation=equilibration > 0, notes=(f"{system.title}. {settings.notes[0]}",))
    if output is not None:
        with backed_up(Path(output)):
            save(output, system, settings)
        write_pdb(Path(output).with_suffix(".pdb"), system, model.topology, report.lines)
    return system, settings


def _words(given: str | Path | Sequence[str | Path]) -> list[str]:
    items = [given] if isinstance(given, str | Path) else given
    return [word.strip() for item in items for word in str(item).split(",") if word.strip()]


def _check_ranges(**values: float) -> None:
    for name, value in values.items():
        least, most, units = RANGES[name]
        if not least <= value <= most:
            raise InputError(f"{name.replace('_', '-')} is {value:g}. Use {least:g} to {most:g}{units}.")


def _check_outputs(output: Path, structure: Path) -> None:
    if output.suffix.lower() != SUFFIX:
        raise InputError(f"{output}: the name of a prepared system must end in {SUFFIX}.")
    for path in output, output.with_suffix(".pdb"):
        check_output(path, structure)


@contextmanager
def _repeatable(seed: int) -> Iterator[Any]:
    """Modeller draws from Python's generator, and OpenMM's CPU platform sums in a fixed order only on one thread."""
    platform = openmm.Platform.getPlatformByName("CPU")
    state, threads = random.getstate(), platform.getPropertyDefaultValue("Threads")
    random.seed(seed)
    platform.setPropertyDefaultValue("Threads", "1")
    try:
        yield platform
    finally:
        random.setstate(state)
        platform.setPropertyDefaultValue("Threads", threads)
