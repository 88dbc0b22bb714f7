"""The keys of Ewald sums, LJ-PME, walls and electric fields."""

from collections.abc import Iterator

from mdlite.io.mdp.entries import Assignment, Entries

EWALD_SUMS = "PME", "PME-Switch", "Ewald"  # GROMACS's Verlet scheme switches nothing, and runs PME-Switch as PME


def assignments(entries: Entries) -> Iterator[Assignment]:
    yield from _ewald(entries)
    yield from _walls(entries)
    yield from _electric_field(entries)


def wall_atom_types(entries: Entries) -> tuple[str, ...]:
    """Empty without walls. GROMACS's Verlet scheme takes pbc = xy only with two."""
    count, is_slab = entries.integer("nwall"), entries.is_any("pbc", ["xy"])
    if count and not is_slab:
        raise entries.error("nwall", "walls need pbc = xy.")
    if is_slab and count != 2:
        raise entries.error("pbc", "pbc = xy needs two walls, as in GROMACS. Set nwall = 2.")
    if not count:
        return ()
    entries.require_count("wall-atomtype", 2, "one for each wall")
    return tuple(entries.words("wall-atomtype"))


def _ewald(entries: Entries) -> Iterator[Assignment]:
    if entries.is_any("coulombtype", EWALD_SUMS):
        yield "plain_ewald", "coulombtype", entries.is_any("coulombtype", ["Ewald"])
        yield "ewald_geometry", "ewald-geometry", entries.choice("ewald-geometry", {"3d": "3d", "3dc": "3dc"})
    if entries.is_any("vdwtype", ["PME"]):
        yield "vdw", "vdwtype", entries.choice("lj-pme-comb-rule", {"Geometric": "pme"})
        yield "ewald_tolerance_lj", "ewald-rtol-lj", entries.real("ewald-rtol-lj")


def _walls(entries: Entries) -> Iterator[Assignment]:
    if not (names := wall_atom_types(entries)):
        return
    kind = entries.choice("wall-type", {name: name for name in ("9-3", "10-4", "12-6")})
    yield "wall_type", "wall-type", kind
    yield "wall_atom_types", "wall-atomtype", names
    yield "wall_linear_below", "wall-r-linpot", max(0.0, entries.real("wall-r-linpot"))
    yield "wall_ewald_factor", "wall-ewald-zfac", entries.real("wall-ewald-zfac")
    if kind != "12-6":
        entries.require_count("wall-density", 2, "one for each wall")
        yield "wall_densities", "wall-density", tuple(entries.reals("wall-density"))


def _electric_field(entries: Entries) -> Iterator[Assignment]:
    fields = {key: entries.reals(key) for key in ("electric-field-x", "electric-field-y", "electric-field-z")}
    acting = [key for key, values in fields.items() if any(values)]
    for key in acting:
        if len(fields[key]) != 4:
            raise entries.error(key, "give four numbers: E0 (V/nm), omega (1/ps), t0 and sigma (ps).")
    if acting:
        yield "electric_field", acting[0], tuple(tuple(fields[key]) if key in acting else (0.0,) * 4 for key in fields)
