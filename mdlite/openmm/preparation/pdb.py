"""A downloaded PDB or mmCIF file into PDBFixer, and a prepared system out as a PDB file."""

import gzip
import io
import re
import textwrap
import unicodedata
import warnings
from itertools import groupby
from pathlib import Path
from typing import Any

from openmm import app, unit
from openmm.app.internal.pdbx.reader.PdbxReader import PdbxReader

from mdlite.errors import InputError
from mdlite.io.pdb import MOST_ATOMS
from mdlite.io.text import read_text
from mdlite.io.writing import write_lines
from mdlite.openmm.preparation.report import Report
from mdlite.openmm.values import box_vectors, explained
from mdlite.system import System

_ATOM = re.compile(r"^(?:ATOM  |HETATM).*", re.MULTILINE)


def read_structure(path: Path, report: Report) -> Any:
    """A PDBFixer with the first model, and the first of any alternate locations. The content decides the format."""
    try:
        from pdbfixer import PDBFixer
    except ModuleNotFoundError:
        raise InputError('this needs PDBFixer, which is not installed. Run: pip install "mdlite[openmm]"') from None
    with explained(f"{path}: cannot be read", "Give a PDB or mmCIF file."), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the alternate locations, which are reported below
        if path.suffix.lower() == ".gz":
            with gzip.open(path, "rt", encoding="utf-8", errors="replace") as file:
                text = file.read()
        else:
            text = read_text(path)
        if re.search(r"^\s*_atom_site\.", text, re.MULTILINE):
            fixer = PDBFixer(pdbxfile=io.StringIO(text))
            models, alternates = _use_authors_chains(fixer, text)
        else:
            text, models = _first_model(text)
            if not _ATOM.search(text):
                raise InputError(f"{path}: there is no ATOM or HETATM record. Give a PDB or mmCIF file.")
            fixer = PDBFixer(pdbfile=io.StringIO(text))
            atoms = (line for line in _ATOM.findall(text) if line[16].strip())
            alternates = [f"{line[21].strip()}:{line[22:27].strip()}" for line in atoms]
    report.say("Structure", f"{path}: {fixer.topology.getNumAtoms():,} atoms")
    if models > 1:
        report.say("Models", f"the first of {models} is used")
    report.say_each("Locations", dict.fromkeys(alternates), "the first of the alternate ones is used in ")
    return fixer


def _first_model(text: str) -> tuple[str, int]:
    """With the CONECT records, which follow the last. And the number of models."""
    starts = [match.start() for match in re.finditer(r"^MODEL\b", text, re.MULTILINE)]
    if len(starts) < 2:
        return text, 1
    return text[: starts[1]] + "".join(re.findall(r"^CONECT.*\n", text[starts[1] :], re.MULTILINE)), len(starts)


def _use_authors_chains(fixer: Any, text: str) -> tuple[int, list[str]]:
    """Name mmCIF's chains as the PDB format does. Returns the number of models, and the residues with alternates."""
    blocks: list[Any] = []
    PdbxReader(io.StringIO(text)).read(blocks)
    sites = blocks[0].getObj("atom_site")
    rows = [dict(zip(sites.getAttributeList(), row)) for row in sites.getRowList()]
    chains = {row["id"]: row.get("auth_asym_id") or row["label_asym_id"] for row in rows}
    labels = {row.get("label_asym_id"): chains[row["id"]] for row in rows}
    for chain in fixer.topology.chains():
        chain.id = chains[next(chain.atoms()).id]
    for record in *fixer.sequences, *fixer.modifiedResidues:
        record.chainId = labels.get(record.chainId, record.chainId)
    alternates = [
        f"{chains[row['id']]}:{row.get('auth_seq_id') or row.get('label_seq_id')}"
        for row in rows
        if row.get("label_alt_id", ".") not in ".?"
    ]
    return len({row.get("pdbx_PDB_model_num") for row in rows}), alternates


def write_pdb(path: Path, system: System, topology: Any, remarks: list[str]) -> None:
    """With a CONECT record for each bond whose atoms' numbers fit in one."""
    topology.setPeriodicBoxVectors(box_vectors(system.box))
    text = io.StringIO()
    app.PDBFile.writeHeader(topology, text)
    app.PDBFile.writeModel(topology, system.positions * unit.nanometer, text, keepIds=True)
    remarks = [unicodedata.normalize("NFKC", remark).encode("ascii", "replace").decode() for remark in remarks]
    lines = [
        f"REMARK 999 {line}" for remark in remarks for line in textwrap.wrap(remark, 69, subsequent_indent=" " * 15)
    ]
    lines += [line for line in text.getvalue().splitlines() if not line.startswith("REMARK")]

    serials = {atom: atom.index + atom.residue.chain.index + 1 for atom in topology.atoms()}  # a TER takes a number
    pairs = [(serials[bond[0]], serials[bond[1]]) for bond in topology.bonds()]
    pairs = sorted(way for pair in pairs if max(pair) <= MOST_ATOMS for way in (pair, pair[::-1]))
    for atom, group in groupby(pairs, key=lambda pair: pair[0]):
        others = [f"{other:5d}" for _, other in group]
        lines += [f"CONECT{atom:5d}{''.join(others[start : start + 4])}" for start in range(0, len(others), 4)]
    write_lines(path, [*lines, "END"], keep=True)
