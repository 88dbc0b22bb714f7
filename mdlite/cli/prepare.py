"""`mdlite prepare`"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mdlite.cli import options
from mdlite.cli.progress import LINE_PERIOD, LineTimer


@contextmanager
def _progress() -> Iterator[Callable[[str, float], object]]:
    """A bar. Without a terminal, a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    timer = LineTimer(LINE_PERIOD)

    def print_line(stage: str, fraction: float) -> None:
        if timer.is_due():
            timer.show(f"{stage}: {fraction:.0%} of all is done")

    if not sys.stderr.isatty():
        yield print_line
        return
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2, transient=True) as bar:
        bar.console.show_cursor()  # a command that is killed would leave it hidden
        task = bar.add_task("", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


def prepare(
    structure: Annotated[Path, Argument(metavar="FILE", help="A PDB or mmCIF file, as it is downloaded.")],
    forcefield: Annotated[
        list[str] | None,
        Option(metavar="NAME,...", help="amber19 (the default), amber14, charmm36, or OpenMM's .xml files."),
    ] = None,
    output: Annotated[Path, Option(metavar="FILE.mdlite", help="A .pdb is written beside it.")] = Path("ready.mdlite"),
    chains: Annotated[list[str] | None, Option(metavar="A,B", help="Keep only these chains.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="SO4,A:501", help="Leave out these residues.")] = None,
    ph: Annotated[float, Option("--ph", metavar="PH", help="At which hydrogens are added.")] = 7.0,
    keep_hydrogens: Annotated[bool, Option("--keep-hydrogens", help="Keep the file's, and add only the rest.")] = False,
    longest_loop: Annotated[int, Option(metavar="N", help="The most missing residues to build in one gap.")] = 12,
    padding: Annotated[float, Option(metavar="NM", help="Water between the solute and the faces of the box.")] = 1.0,
    salt: Annotated[float, Option(metavar="MOL/L", help="NaCl, besides the ions that neutralise.")] = 0.15,
    temperature: Annotated[float, Option(metavar="K", help="Of equilibration and production.")] = 300.0,
    equilibration: Annotated[float, Option(metavar="PS", help="How long to run with restraints.")] = 20.0,
    seed: options.Seed = None,
    backend: options.Backend = "auto",
    device: options.Device = 0,
    threads: options.Threads = None,
) -> None:
    """Repair, solvate, minimise and equilibrate a structure, ready for `mdlite run`."""
    import shlex

    from mdlite import openmm
    from mdlite.openmm.preparation.forcefields import DEFAULT

    with _progress() as progress:
        openmm.prepare(
            structure,
            forcefield=forcefield or DEFAULT,
            output=output,
            chains=chains or (),
            remove=remove or (),
            ph=ph,
            keep_hydrogens=keep_hydrogens,
            longest_loop=longest_loop,
            padding=padding,
            salt=salt,
            temperature=temperature,
            equilibration=equilibration,
            seed=seed,
            backend=backend,
            device=device,
            threads=threads,
            progress=progress,
        )
    print(f"Wrote {output}, {output.with_suffix('.pdb')}", file=sys.stderr)
    print(f"For 1 ns: mdlite run {shlex.quote(str(output))} --steps 500000", file=sys.stderr)
