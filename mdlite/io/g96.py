"""The .g96 format of GROMOS-96: blocks that a keyword opens and END closes, in nm and ps."""

import re
from pathlib import Path

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.io.atoms import all_lines
from mdlite.io.gro import Configuration, checked_box
from mdlite.io.text import Line

LABEL_WIDTH = 24  # residue number, residue name, atom name and atom number; a block that ends in RED has none
NUMBER = re.compile(r"-?\d+\.\d{9}(?=\d{5}\.)|\S+?(?=-\d+\.|\s|$)")  # one that fills its 15 columns touches the last
LABELS = re.compile(r"\s*(-?\d{1,9})\s*(\S+)\s+(\S+)\s+\d+(?=\s|-)")


def read_g96(path: Path) -> Configuration:
    """The first frame."""
    blocks = _first_blocks(path)
    if not blocks.get("POSITION"):
        raise InputError(f"{path}: there is no POSITION block with atoms. Check that this is a .g96 file.")
    numbers, residues, names, positions = zip(*map(_atom, blocks["POSITION"]))
    velocities = np.array([_atom(line)[3] for line in blocks["VELOCITY"]]) if blocks.get("VELOCITY") else None
    if velocities is not None and len(velocities) != len(positions):
        raise blocks["VELOCITY"][0].error(f"{len(positions)} atoms have {len(velocities)} velocities. Give one each.")
    box_line = (blocks.get("BOX") or blocks["POSITION"])[-1]
    box = checked_box(box_line, NUMBER.findall(box_line.text)) if blocks.get("BOX") else np.zeros((3, 3))
    title = " ".join(line.text.strip() for line in blocks.get("TITLE", [])[:1])
    labels = np.array(numbers), np.array(residues, "U5"), np.array(names, "U5")
    lines = [*(line.number for line in blocks["POSITION"]), box_line.number]
    return Configuration(path, title, *labels, np.array(positions), velocities, box, lines)


def _first_blocks(path: Path) -> dict[str, list[Line]]:
    blocks: dict[str, list[Line]] = {}
    opening, name = None, ""
    for line in all_lines(path):
        text = line.text.strip()
        if not text or text.startswith("#"):
            continue
        if opening is None:
            opening, name = line, text.upper().removesuffix("RED")
            if name in blocks:
                warn(f"{path} holds more than one frame. Only the first is read.")
                return blocks
            blocks[name] = []
        elif text.upper() == "END":
            opening = None
        else:
            blocks[name].append(line)
    if opening:
        raise opening.error("this block has no END. Restore the file, or check that it is a .g96 file.")
    if "GENBOX" in blocks and "BOX" not in blocks:
        raise InputError(f"{path}: GENBOX is not read, as in GROMACS. Give the box's lengths in a BOX block.")
    return blocks


def _atom(line: Line) -> tuple[int, str, str, list[float]]:
    """The residue's number and name, the atom's name, and three numbers."""
    number, residue, name, rest = "1", "", "", line.text
    if match := LABELS.match(line.text):
        (number, residue, name), rest = match.groups(), line.text[match.end() :]
    elif len(NUMBER.findall(rest)) > 3:
        rest = line.text[LABEL_WIDTH:]
    words = NUMBER.findall(rest.partition("#")[0])
    if len(words) != 3:
        raise line.error("expected x, y and z, after the labels if there are any. Complete this line, or add END.")
    return int(number), residue, name, [line.real(word) for word in words]
