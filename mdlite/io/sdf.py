"""The .mol and .sdf formats, V2000 and V3000: atoms, bonds with their orders, formal charges and isotopes."""

import re
from pathlib import Path

from mdlite.errors import warn
from mdlite.io.atoms import NM_PER_ANGSTROM, Atoms, Writable, all_lines
from mdlite.io.text import Line
from mdlite.io.writing import write_lines

ORDERS = {1: 1, 2: 2, 3: 3, 4: 1.5, 5: 0, 6: 0, 7: 0, 8: 0}  # by bond type; 5 to 8 leave the order open
CHARGES = {"1": 3, "2": 2, "3": 1, "5": -1, "6": -2, "7": -3}  # by their code in a V2000 atom line
PREFIX = "M  V30 "
NUMBER = re.compile(r"-?\d*\.\d{4}(?=-|\d+\.)|[^\s]+?(?=-\d*\.|\s|$)")  # columns may touch


def read_sdf(path: Path) -> Atoms:
    """The first molecule of a file."""
    lines = all_lines(path)
    # Editors drop or add blank lines in the header, so the version marks the counts line where it can.
    start = next((index for index, line in enumerate(lines[:10]) if line.text.upper().endswith(("V2000", "V3000"))), 3)
    end = next((index for index, line in enumerate(lines) if line.text.upper().split() == ["M", "END"]), 0)
    if end <= start:
        raise lines[-1].error("the file ends without a molecule closed by 'M  END'. Restore it.")
    body = [line for line in lines[start + 1 : end] if line.text]
    atoms = (_read_v3000 if lines[start].text.upper().endswith("V3000") else _read_v2000)(lines[start], body)
    atoms.all_bonds_listed = bool(atoms.bonds)
    if any(line.text.upper().split() == ["M", "END"] for line in lines[end + 1 :]):
        warn(f"{path} holds more than one molecule. Only the first is read.")
    return atoms


def write_sdf(path: Path, structure: Writable) -> None:
    """V3000, which has no limit on the atoms or the digits. A cell is not kept."""
    types = {order: number for number, order in ORDERS.items()}
    rows = ["BEGIN CTAB", f"COUNTS {len(structure.elements)} {len(structure.bonds)} 0 0 0", "BEGIN ATOM"]
    places, masses = structure.positions / NM_PER_ANGSTROM, structure.isotope_masses
    for number, (symbol, (x, y, z), charge, mass) in enumerate(
        zip(structure.elements, places, structure.formal_charges, masses), 1
    ):
        options = (f" CHG={charge}" if charge else "") + (f" MASS={round(mass)}" if mass else "")
        rows.append(f"{number} {symbol} {x:.10f} {y:.10f} {z:.10f} 0{options}")
    rows.append("END ATOM")
    if bonds := list(enumerate(zip(structure.orders.tolist(), (structure.bonds + 1).tolist()), 1)):
        rows += ["BEGIN BOND", *(f"{number} {types[order]} {i} {j}" for number, (order, (i, j)) in bonds), "END BOND"]
    header = ["", "  mdlite            3D", "", "  0  0  0  0  0  0  0  0  0  0999 V3000"]
    footer = ["M  END", "$$$$"] if path.suffix.lower() == ".sdf" else ["M  END"]
    write_lines(path, [*header, *(PREFIX + row for row in [*rows, "END CTAB"]), *footer])


def _read_v2000(counts: Line, body: list[Line]) -> Atoms:
    words = _short_fields(counts, 2, "the numbers of atoms and of bonds, in three columns each")
    count, bond_count, atoms = counts.atom_count(words[0]), counts.integer(words[1]), Atoms()
    properties = [line for line in body if line.text.lstrip()[0].isalpha()]
    _check_count(counts, count + bond_count, (body.index(properties[0]) if properties else len(body)))
    for index, line in enumerate(body[:count]):
        words = NUMBER.findall(line.text)
        if len(words) < 4:
            raise line.error("this atom is incomplete. Write x, y and z in Å, then the element.")
        atoms.add(line, words[3], words[:3])
        if len(words) > 4 and words[4].lstrip("+-").isdecimal() and (shift := line.integer(words[4])):
            atoms.mass_shifts[index] = shift
        atoms.charges[index] = CHARGES.get(words[5], 0) if len(words) > 5 else 0
    numbering = {index + 1: index for index in range(count)}
    for line in body[count : count + bond_count]:
        words = _short_fields(line, 3, "two atoms and the type of their bond")
        atoms.join(line, numbering, words[:2], _order(line, words[2]))
    # Such lines replace what all the atoms' own lines say.
    if charges := _property(properties, "CHG", "charge", count):
        atoms.charges = charges
    if isotopes := _property(properties, "ISO", "mass number", count):
        atoms.mass_numbers, atoms.mass_shifts = atoms.mass_numbers | isotopes, {}
    return atoms


def _property(lines: list[Line], code: str, name: str, count: int) -> dict[int, int]:
    """The values of `M  CHG` or `M  ISO` lines, by atom."""
    values: dict[int, int] = {}
    for line in lines:
        if line.text.upper().split()[:2] == ["M", code]:
            numbers = [line.integer(word) for word in line.text.split()[3:]]
            if len(numbers) % 2 or not all(1 <= atom <= count for atom in numbers[::2]):
                raise line.error(f"these are not pairs of an atom and its {name}. Correct them.")
            values.update((atom - 1, value) for atom, value in zip(numbers[::2], numbers[1::2]))
    return values


def _short_fields(line: Line, least: int, layout: str) -> list[str]:
    """Fields of three columns, which touch from 100 on."""
    words = line.text.split()
    if words and len(words[0]) > 3:
        words = [line.text[start : start + 3].strip() for start in range(0, len(line.text), 3)]
    return words if len(words) >= least else line.fields(least, layout)


def _read_v3000(counts: Line, body: list[Line]) -> Atoms:
    blocks: dict[str, list[Line]] = {}
    block, pieces = "", []
    for line in body:
        piece = re.sub(r"^\s*M\s+V30\s?", "", line.text, flags=re.IGNORECASE)
        pieces.append(piece.removesuffix("-"))
        if piece.endswith("-"):  # the line is continued
            continue
        text, pieces = "".join(pieces), []
        if not (words := text.upper().split()):
            continue
        if words[0] in ("BEGIN", "END"):
            block = "".join(words[1:2]) if words[0] == "BEGIN" else ""
        elif words[0] == "COUNTS":
            counts = line._replace(text=text)
        else:
            blocks.setdefault(block, []).append(line._replace(text=text))
    words = counts.fields(3, "COUNTS and the numbers of atoms and of bonds")
    _check_count(counts, counts.atom_count(words[1]), len(blocks.get("ATOM", ())))
    _check_count(counts, counts.integer(words[2]), len(blocks.get("BOND", ())))
    atoms, numbering = Atoms(), {}
    for index, line in enumerate(blocks["ATOM"]):
        words = line.fields(5, "a number, the element, then x, y and z in Å")
        numbering[line.integer(words[0])] = index
        atoms.add(line, words[1], words[2:5])
        atoms.charges[index] = sum(line.integer(word[4:]) for word in words if word.upper().startswith("CHG="))
        for word in words:
            if word.upper().startswith("MASS="):
                atoms.mass_numbers[index] = round(line.real(word[5:]))
    for line in blocks.get("BOND", ()):
        words = line.fields(4, "a number, the type of the bond and its two atoms")
        atoms.join(line, numbering, words[2:4], _order(line, words[1]))
    return atoms


def _check_count(counts: Line, promised: int, found: int) -> None:
    if promised != found:
        raise counts.error(f"this promises {promised} lines of atoms or bonds, but {found} follow. Correct the counts.")


def _order(line: Line, word: str) -> float:
    if line.integer(word) not in ORDERS:
        raise line.error(f"the bond type {word} is not covalent. Use 1, 2, 3, or 4 for an aromatic bond.")
    return ORDERS[int(word)]
