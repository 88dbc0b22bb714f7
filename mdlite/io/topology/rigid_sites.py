"""Drop the bonded terms that a virtual site's construction makes redundant, as grompp does by default."""

from mdlite.io.topology.functions import ANGLES, BONDS, CONSTRAINTS, is_site
from mdlite.io.topology.model import Molecule, Row

ALL_ANGLES = (*ANGLES, "linear_angle")
DIHEDRALS = ("periodic_dihedral", "harmonic_improper")
FIXED_DISTANCE = ("fixed_distance3", "fixed_angle3", "fixed_distance4", "along_normal4")
CENTRES_NOTE = "an angle between three sites of [ virtual_sitesn ] has no effect, as in GROMACS."


def drop_redundant_terms(molecule: Molecule) -> None:
    sites = {
        row.atoms[0]: (kind, row.atoms[1:]) for kind, rows in molecule.rows.items() if is_site(kind) for row in rows
    }
    if not sites:
        return
    constrained = {frozenset(row.atoms) for row in molecule.rows_of(CONSTRAINTS)}

    def is_redundant(kind: str, row: Row) -> bool:
        built = [sites[atom] for atom in row.atoms if atom in sites and not sites[atom][0].startswith("weighted")]
        real = {atom for atom in row.atoms if atom not in sites}
        if not built:
            if kind in ALL_ANGLES and not real and CENTRES_NOTE not in molecule.notes:
                molecule.notes.append(CENTRES_NOTE)
            return kind in ALL_ANGLES and not real
        constructions, parents = {construction for construction, _ in built}, built[0][1]
        if kind in DIHEDRALS:  # grompp compares the first site's parents only with those of sites that have as many
            built = [site for site in built if len(site[1]) == len(parents)]
        if not real <= set(parents) or any(set(others) != set(parents) for _, others in built):
            return False
        if kind in DIHEDRALS:
            return True
        if kind in CONSTRAINTS and constructions == {"out_of_plane3"} and real == {parents[0]}:
            return True
        fixed = {"fixed_angle3"} if kind in ALL_ANGLES else set(FIXED_DISTANCE)
        if constructions <= fixed and real <= set(parents[:2]):
            return True
        return all(frozenset(pair) in constrained for pair in zip(parents, parents[1:] + parents[:1]))

    for kind in (*BONDS, *CONSTRAINTS, *ALL_ANGLES, *DIHEDRALS):
        for row in molecule.rows.pop(kind, []):
            if not is_redundant(kind, row):
                molecule.rows[kind].append(row)
            elif kind in (*BONDS, "constraint"):
                molecule.rows["connection"].append(Row(row.atoms, ()))
