"""OpenMM's force fields, and the settings that each was made for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from openmm import app

from mdlite.errors import InputError
from mdlite.io.text import suggest
from mdlite.openmm.preparation.report import Report, label
from mdlite.openmm.values import explained
from mdlite.settings import Bath, Settings

DEFAULT = "amber19"
NAMED = {
    "amber19": ("ff19SB with OPC water", "amber19-all.xml", "amber19/opc.xml"),
    "amber14": ("ff14SB with TIP3P water", "amber14-all.xml", "amber14/tip3p.xml"),
    "charmm36": ("CHARMM36 with its TIP3P water", "charmm36.xml", "charmm36/water.xml"),
    "charmm36_2024": ("CHARMM36 of 2024 with its TIP3P water", "charmm36_2024.xml", "charmm36_2024/water.xml"),
}
ALIASES = {"ff19sb": "amber19", "amber19sb": "amber19", "ff14sb": "amber14", "amber14sb": "amber14"}
# CHARMM's parameters were fitted with these, and with no correction for what they cut off.
CHARMM_CUTOFFS: dict[str, Any] = {
    **{"coulomb_cutoff": 1.2, "vdw_cutoff": 1.2, "vdw_switch": 1.0},
    **{"vdw_modifier": "force-switch", "dispersion_correction": "no"},
}


class ForceField:
    """`names` are those of NAMED, or OpenMM's XML files: its own, or the user's."""

    def __init__(self, names: list[str], report: Report) -> None:
        titles, files = [], list[str]()
        for name in names:
            key = ALIASES.get(name.lower(), name.lower())
            if key not in NAMED and not key.endswith(".xml"):
                remedy = suggest(name, NAMED, f"Use one of {', '.join(NAMED)}, or OpenMM's .xml files.")
                raise InputError(f"there is no force field '{name}'. {remedy}")
            title, *its_files = NAMED.get(key, (name, name))
            titles.append(title)
            files += its_files
        self.title = ", ".join(titles)
        with explained(f"the force field {self.title} cannot be read", "Check the names of its files."):
            self.openmm = app.ForceField(*files)
        self.openmm.registerTemplateMatcher(_ion_by_name)
        self.templates = self.openmm._templates  # by name; OpenMM has no public list of them
        if not any(sorted(_symbols(template)) == ["H", "H", "O"] for template in self.templates.values()):
            raise InputError(
                f"the force field {self.title or 'that is given'} has no water. "
                f"Name a whole one first, as in --forcefield {DEFAULT},ligand.xml, or add a water model's file."
            )
        self.has_sites = any(not atom.element for each in self.templates.values() for atom in each.atoms)
        self._cutoffs = CHARMM_CUTOFFS if "charmm" in files[0].lower().replace("\\", "/").rpartition("/")[2] else {}
        self.cutoff = self._cutoffs.get("coulomb_cutoff", Settings.coulomb_cutoff)
        report.say("Force field", self.title if titles == files else f"{self.title} ({', '.join(files)})")

    def add_sites(self, model: Any) -> None:
        if self.has_sites:
            with self._explained(model.topology):
                model.addExtraParticles(self.openmm)

    def create_system(self, topology: Any, periodic: bool) -> Any:
        with self._explained(topology):
            method = app.PME if periodic else app.NoCutoff
            return self.openmm.createSystem(topology, nonbondedMethod=method, constraints=app.HBonds)

    def settings(self, temperature: float, report: Report) -> Settings:
        """For production."""
        settings = Settings(
            baths=(Bath(temperature=temperature),),
            draw_temperature=temperature,
            barostat="c-rescale",
            frame_center="Solute",
            **self._cutoffs,
        )
        tail = "a force switch from 1 nm" if self._cutoffs else "the dispersion correction"
        choices = (
            f"PME, cut-offs of {self.cutoff:g} nm with {tail}, steps of 2 fs with bonds to hydrogen constrained, "
            f"V-rescale at {temperature:g} K, C-rescale at 1 bar"
        )
        report.say("Settings", choices)
        return replace(settings, notes=(f"{self.title}; {choices}.",))

    @contextmanager
    def _explained(self, topology: Any) -> Iterator[None]:
        """OpenMM names a residue by its place in the list, which the user has never seen."""
        residues = list(topology.residues())
        remedy = "Leave it out with --remove, or add a file with its parameters to --forcefield."
        try:
            with explained(f"{self.title} does not cover this structure", remedy):
                yield
        except InputError as error:
            message = re.sub(r"residue (\d+) \(\w+\)", lambda found: label(residues[int(found[1])]), str(error))
            raise InputError(re.sub(r"\s*For more information, see [^\s)]+", "", message)) from None


def _symbols(template: Any) -> list[str]:
    return [atom.element.symbol for atom in template.atoms if atom.element]


def _ion_by_name(forcefield: Any, residue: Any, *_: object) -> Any:
    """Only the residue's name tells Fe(III), FE, from Fe(II), FE2."""
    template = forcefield._templates.get(residue.name) if len(residue) == 1 else None
    elements = [atom.element for atom in residue.atoms()] if template else []
    return template if template and [atom.element for atom in template.atoms] == elements else None
