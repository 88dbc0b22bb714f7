"""`mdlite plot`"""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mdlite.cli import options
from mdlite.errors import InputError


def plot(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="A run's .csv file or prefix, or an ensemble's folder.")
    ],
    columns: Annotated[
        str | None,
        Option(metavar="A,B,...", help="By default the energies, temperature, pressure, density and motors."),
    ] = None,
    start: Annotated[float | None, Option(metavar="PS", help="Leave out the rows before this time.")] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A .png or .svg file; by default the first RUN's name with .png.")
    ] = None,
) -> None:
    """Plot columns against time, and print their means with block-averaged errors."""
    if not find_spec("matplotlib"):
        raise InputError("plotting needs matplotlib. Install it with: pip install matplotlib")
    from mdlite.plot.figure import draw
    from mdlite.plot.series import panels, tables_of

    paths = [path for run in runs for path in tables_of(run)]
    chosen = panels(paths, columns.split(",") if columns else None, start)
    output = output or Path(f"{str(runs[0] if runs[0].name else runs[0].resolve()).removesuffix('.csv')}.png")
    options.check_plot_suffix(output)
    options.check_output(output, *paths)
    draw(chosen, output)

    rows = [(panel, series) for panel in chosen for series in panel.series]
    widths = max(len(panel.column) for panel in chosen), max(len(series.run) for _, series in rows)
    for panel, series in rows:
        result = series.average or f"{series.values[-1]:.7g} at the end"
        print(f"{panel.column:{widths[0]}}  {series.run:{widths[1]}}  {panel.unit:10}  {result}")
    if any(series.average and not series.average.settled for _, series in rows):
        print(
            "'or more': the run is too short for that error to reach its plateau, or it still drifts. "
            "Run longer, or leave out the beginning with --start.",
            file=sys.stderr,
        )
    print(f"Wrote {output}.", file=sys.stderr)
