"""The .mdp format: `keys` knows GROMACS's keys, `entries` reads them, `translation` makes Settings of them."""

from mdlite.io.mdp.translation import read_mdp

__all__ = ["read_mdp"]
