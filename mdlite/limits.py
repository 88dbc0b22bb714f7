"""Bounds on input, far above real use, so that a faulty file is refused before it exhausts the machine."""

import os

ATOMS = 50_000_000
ATOM_TYPES = 4_000  # in use, with different Lennard-Jones parameters; a float must hold an index into their table
BOX_LENGTH = 2_000  # nm; the pair loops put their padding atoms not far beyond
COORDINATE = 10_000_000  # nm; further out, wrapping into the box loses precision
EXCLUSIONS_PER_MOLECULE = 20_000_000  # counted once for each path along bonds
DIHEDRAL_TERMS = 100  # of one type
RESTRAINED_PAIRS = 100  # in one distance restraint
ENERGY_GROUPS = 64  # as in GROMACS
LAMBDA_STATES = 1000
PERTURBED_PAIRS = 2_000_000_000  # perturbed atoms times all atoms, which a search goes through
INCLUDE_DEPTH = 64
INCLUDES = 10_000
MACRO_DEPTH = 32
MACRO_CHARACTERS = 100_000  # that macros may add to one line
REPEATED_CHARACTERS = 5_000_000  # from long macros and files included again, in all
MAGNITUDE = 1e30  # of any number; single precision ends soon after
PAIRS = 20_000_000_000  # within the cut-off; a pair list has 32-bit offsets
GRID_POINTS = 2**28  # of PME
MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**40  # bytes
