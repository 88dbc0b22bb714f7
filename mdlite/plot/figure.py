"""Draw panels with matplotlib."""

import math
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mdlite.io.writing import replacing
from mdlite.plot.series import Panel

STYLE = {
    "text.parse_math": False,  # names of files and columns are plain text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "agg.path.chunksize": 10_000,
    "svg.fonttype": "none",
    "font.size": 9,
    "legend.fontsize": 8,
}
MOST_MEANS = 4  # written above a panel


def draw(panels: list[Panel], path: Path) -> None:
    runs = list(dict.fromkeys(series.run for panel in panels for series in panel.series))
    palette = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(runs))) if len(runs) > 10 else None
    colours = {run: f"C{place}" if palette is None else palette[place] for place, run in enumerate(runs)}
    across = min(2, len(panels))
    down, legend_rows = math.ceil(len(panels) / across), math.ceil(len(runs) / (2 * across))
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5.5 * across, 2.6 * down + 0.2 * legend_rows + 0.2), layout="constrained")
        for place, panel in enumerate(panels, 1):
            _draw_panel(figure.add_subplot(down, across, place), panel, colours)
        keys = [Line2D([], [], color=colour) for colour in colours.values()]
        figure.legend(keys, runs, loc="outside upper center", ncols=2 * across, frameon=False)
        with replacing(path, keep=True) as draft:
            figure.savefig(draft, dpi=130, format=path.suffix[1:])


def _draw_panel(axes: Axes, panel: Panel, colours: dict) -> None:
    """Each mean is a dashed line, in a band of its error."""
    keys, means = [], []
    for run, times, values, average in panel.series:
        colour, marker = colours[run], "." if len(times) < 30 else ""
        axes.plot(times, values, color=colour, linewidth=0.7, marker=marker, alpha=0.7)
        if average:
            span, (mean, error, _) = times[[0, -1]], average
            keys += axes.plot(span, [mean, mean], "--", color=colour, linewidth=1.3, zorder=3)
            axes.fill_between(span, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)
            means.append(str(average))
    axes.set(xlabel="Time (ps)" if means else "Step", ylabel=f"{panel.column} ({panel.unit})")
    if 0 < len(means) <= MOST_MEANS:
        axes.legend(keys, means, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    if not means and panel.column == "Max. force":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
