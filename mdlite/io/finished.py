"""What an .mdp file may say of a system whose topology is finished, and can no longer be changed."""

from pathlib import Path

import numpy as np

from mdlite.io.topology import TopologyOptions
from mdlite.system import System


def constraint_refusals(
    path: Path, system: System, mdp: str | Path | None, options: TopologyOptions
) -> tuple[str, ...]:
    """`constraints` may ask only for what the system in `path` has already."""
    bonds = [listed.atoms for name, listed in system.terms.items() if name.endswith("_bond")]
    pairs = np.sort(np.concatenate([system.links[:0], *bonds]))
    pairs = pairs[np.isin(pairs @ [len(system), 1], np.sort(system.links) @ [len(system), 1])]  # not Urey-Bradley's
    if options.constraints == "h-bonds":
        pairs = pairs[np.char.startswith(np.char.upper(system.atom_names[pairs]), "H").any(axis=1)]
    is_constrained = len(system.constraints) or len(system.settles)
    if options.constraints == "none" or (is_constrained and len(pairs) == 0):
        return ()
    return (f"{mdp}: no constraints can be added to {path}. Set constraints = none.",)
