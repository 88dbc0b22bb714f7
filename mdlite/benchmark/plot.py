"""Time against size, on logarithmic axes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdlite.benchmark import curves
from mdlite.benchmark.measurement import COULOMB_NAMES, Case, Measurement
from mdlite.benchmark.table import figure

MARKERS = {"pme": "o", "reaction-field": "s", "": "D"}


def draw(measured: Sequence[Measurement]) -> Figure:
    """A line for each way of running a system. The bars span the rounds."""
    picture = Figure(figsize=(10, 5.5), layout="constrained")
    axes = picture.add_subplot(xscale="log", yscale="log", xlabel="Atoms", ylabel="µs/step (lower is faster)")
    sizes, rounds = [each.case.atoms for each in measured], [time for each in measured for time in each.rounds]
    if measured:
        axes.set(xlim=(min(sizes) / 1.5, max(sizes) * 1.5), ylim=(min(rounds) / 1.5, max(rounds) * 2))
    lines: defaultdict[Case, list[Measurement]] = defaultdict(list)
    for each in sorted(measured, key=lambda each: each.case.atoms):
        lines[replace(each.case, atoms=0, system=each.case.system if each.case.coulomb else "molecules")].append(each)
    colours = {method: f"C{number}" for number, method in enumerate(dict.fromkeys(case.method for case in lines))}
    handles: list[Any] = []
    for case, line in lines.items():
        atoms, times = np.array([(each.case.atoms, each.microseconds_per_step) for each in line]).T
        bars = abs(np.array([(min(each.rounds), max(each.rounds)) for each in line]).T - times)
        style = {"marker": MARKERS[case.coulomb], "linestyle": "--" if case.coulomb == "reaction-field" else "-"}
        handles.append(axes.errorbar(atoms, times, bars, color=colours[case.method], markersize=5, **style))  # type: ignore[arg-type]
        molecules = lines.get(replace(case, system="molecules", coulomb="", fft=None))
        if molecules and case.system == "water":
            joint = (molecules[-1].case.atoms, atoms[0]), (molecules[-1].microseconds_per_step, times[0])
            axes.plot(*joint, color=colours[case.method], linewidth=0.7, alpha=0.5)
    _annotate(axes, measured)
    axes.grid(alpha=0.25)
    labels = [", ".join(filter(None, (case.system, COULOMB_NAMES[case.coulomb], case.method))) for case in lines]
    legend = picture.legend(handles, labels, loc="outside right upper", fontsize="small", frameon=False)
    devices = dict.fromkeys(each.device.partition(",")[0] for each in measured)
    for text in *legend.get_texts(), axes.set_title("; ".join(devices), fontsize="medium", wrap=True):
        text.set_parse_math(False)  # names are the user's
    return picture


def _annotate(axes: Axes, measured: Sequence[Measurement]) -> None:
    for backend, time in curves.floors(measured).items():
        axes.axhline(time, color="grey", linestyle=":", linewidth=1)
        label = f"latency floor of {backend}: {figure(time)} µs"
        axes.text(0.99, time, label, transform=axes.get_yaxis_transform(), ha="right", va="bottom", fontsize="small")
    for number, crossing in enumerate(each for each in curves.crossings(measured) if each.atoms):
        axes.axvline(crossing.atoms or 0, color="grey", linewidth=1)
        place = crossing.atoms or 0, 0.97 - 0.05 * number
        arrow = {"arrowstyle": "->", "color": "grey", "relpos": (1, 0.5)}
        backdrop = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.annotate(
            str(crossing),
            place,
            (0.02, place[1]),
            xycoords=axes.get_xaxis_transform(),
            textcoords="axes fraction",
            arrowprops=arrow,
            bbox=backdrop,
            va="center",
            fontsize="small",
        )
