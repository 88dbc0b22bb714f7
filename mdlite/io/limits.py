"""Bounds on input, far above real use, so that a faulty file is refused before it exhausts the machine."""

ATOMS = 50_000_000
EXCLUSIONS_PER_MOLECULE = 10_000_000
INCLUDE_DEPTH = 64
INCLUDES = 10_000
MACRO_DEPTH = 32
MACRO_CHARACTERS = 100_000  # that macros may add to one line
MAGNITUDE = 1e30  # of any number; single precision ends soon after
