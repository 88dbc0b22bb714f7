"""Drop the bonded terms that a virtual site's construction makes redundant, as grompp does by default."""

from mdlite.io.topology.functions import BONDS, CONSTRAINTS, is_site
from mdlite.io.topology.model import Molecule, Row

ANGLES = ("harmonic_angle", "cosine_angle", "urey_bradley", "restricted_angle")
DIHEDRALS = ("periodic_dihedral", "harmonic_improper")
FIXED_DISTANCE = ("fixed_distance3", "fixed_angle3")


def drop_redundant_terms(molecule: Molecule) -> None:
    sites = {
        row.atoms[0]: (kind, row.atoms[1:])
        for kind, rows in molecule.rows.items()
        if is_site(kind) and not kind.startswith("weighted")
        for row in rows
    }
    if not sites:
        return
    constrained = {frozenset(row.atoms) for row in molecule.rows_of(CONSTRAINTS)}

    def is_redundant(kind: str, row: Row) -> bool:
        built = [sites[atom] for atom in row.atoms if atom in sites]
        if not built:
            return False
        real = {atom for atom in row.atoms if atom not in sites}
        constructions, parents = {construction for construction, _ in built}, built[0][1]
        if not real <= set(parents) or any(set(others) != set(parents) for _, others in built):
            return False
        if kind in DIHEDRALS:
            return True
        if kind in CONSTRAINTS and constructions == {"out_of_plane3"} and real == {parents[0]}:
            return True
        fixed = {"fixed_angle3"} if kind in ANGLES else set(FIXED_DISTANCE)
        if constructions <= fixed and real <= set(parents[:2]):
            return True
        return all(frozenset(pair) in constrained for pair in zip(parents, parents[1:] + parents[:1]))

    for kind in (*BONDS, *CONSTRAINTS, *ANGLES, *DIHEDRALS):
        for row in molecule.rows.pop(kind, []):
            if not is_redundant(kind, row):
                molecule.rows[kind].append(row)
            elif kind in (*BONDS, "constraint"):
                molecule.rows["connection"].append(Row(row.atoms, ()))
