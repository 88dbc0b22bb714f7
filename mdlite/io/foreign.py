"""Files of other kinds than were asked for: what each is, and how to use it with mdlite."""

from pathlib import Path

from mdlite.errors import InputError

_OPENMM = 'That needs OpenMM: pip install "mdlite[openmm]".'
_AS_TOPOLOGY = f"Give it with --top, and the coordinates as CONF. {_OPENMM}"
_WITH_TOPOLOGY = f"Give it as CONF, and its topology with --top. {_OPENMM}"
_FROM_CHARMM = f"Read CHARMM's files with OpenMM's CharmmPsfFile, and call mdlite.openmm.from_openmm. {_OPENMM}"
_FRAME = "mdlite starts from a .gro file. Make one with: gmx trjconv -f FILE -s RUN.tpr -dump TIME -o conf.gro"
_KINDS = {
    ".tpr": (
        "a GROMACS run input file (.tpr)",
        "Give the .gro, .top and .mdp files that gmx grompp made it from; gmx editconf extracts the coordinates.",
    ),
    ".trr": ("a GROMACS trajectory (.trr)", _FRAME),
    ".xtc": ("a GROMACS trajectory (.xtc)", _FRAME),
    ".tng": ("a GROMACS trajectory (.tng)", _FRAME),
    ".cpt": ("a GROMACS checkpoint (.cpt)", _FRAME),
    ".edr": ("a GROMACS energy file (.edr)", "Read it with gmx energy; mdlite plot takes a run's .csv file."),
    ".top .itp": ("a topology", "Give it with --top, and the coordinates as CONF."),
    ".mdp": ("a file of run parameters", "Give it with --mdp, and the coordinates as CONF."),
    ".ndx": ("an index file", "Give it with --index, and the coordinates as CONF."),
    ".prmtop .parm7": ("an AMBER topology (prmtop)", _AS_TOPOLOGY),
    ".inpcrd .rst7 .restrt .rst .ncrst": ("a file of AMBER coordinates (inpcrd)", _WITH_TOPOLOGY),
    ".psf": ("a CHARMM topology (.psf)", _FROM_CHARMM),
    ".crd": ("a file of CHARMM or AMBER coordinates (.crd)", f"AMBER's goes with --top and a .prmtop. {_FROM_CHARMM}"),
    ".dcd .nc .mdcrd": ("another program's trajectory", "Save one frame as .gro or .pdb, for example with MDAnalysis."),
    ".cif .mmcif": ("a CIF file", "Give a protein to mdlite prepare, and a crystal as CONF, named *.cif."),
    ".mol2": ("a Tripos molecule (.mol2)", "Convert it with Open Babel: obabel FILE -O molecule.sdf"),
    ".gz .bz2 .xz .zip": ("a compressed file", "Unpack it first."),
}
_BY_SUFFIX = {suffix: kind for suffixes, kind in _KINDS.items() for suffix in suffixes.split()}


def foreign_error(path: Path) -> InputError | None:
    """For a file that a reader has failed on, if its suffix says why."""
    if path.suffix.lower() not in _BY_SUFFIX or not path.is_file():
        return None
    kind, remedy = _BY_SUFFIX[path.suffix.lower()]
    return InputError(f"{path}: this is {kind}, which cannot be read here. {remedy}")
