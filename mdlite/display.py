"""How objects show themselves: a line at a prompt, and a table in a notebook."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from mdlite.units import unit_of

if TYPE_CHECKING:
    from mdlite import Evaluation, Frame, Settings, System
    from mdlite.minimization import Minimum
    from mdlite.nano import Structure

MOST_DRAWN = 3000  # atoms
PICTURE_SIZE = 260  # pixels
COLOURS = {"H": "#eee", "C": "#666", "N": "#35d", "O": "#d33", "S": "#dc3", "Si": "#c96"}

Class = TypeVar("Class", bound=type)
Rows = Iterable[tuple[str, str]]


class View(NamedTuple):
    line: str
    rows: Rows = ()
    picture: Callable[[], str] = str

    def html(self, kind: str) -> str:
        cells = "".join(
            f'<tr><th style="text-align:left">{escape(name)}</th><td>{escape(text)}</td></tr>'
            for name, text in self.rows
        )
        # Those classes keep MathJax from reading dollar signs in a user's text.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{kind}</b> {escape(self.line)}</p>'
            f"{self.picture()}<table>{cells}</table></div>"
        )


def shown(view: Callable[[Any], View]) -> Callable[[Class], Class]:
    """A decorator that gives a class its `repr` and its HTML."""

    def decorate(kind: Any) -> Any:
        kind.__repr__ = lambda self: f"<{kind.__name__} {view(self).line}>"
        kind._repr_html_ = lambda self: view(self).html(kind.__name__)
        return kind

    return decorate


def of_system(system: System) -> View:
    def rows() -> Iterator[tuple[str, str]]:
        starts = np.ones(len(system), bool)
        labels = np.asarray(system.residue_numbers), np.asarray(system.residue_names)
        starts[1:] = np.any([label[1:] != label[:-1] for label in labels], axis=0)
        listed = {"rigid water": system.settles, "constraint": system.constraints} | system.terms | system.virtual_sites
        counts = Counter({name: len(each) for name, each in listed.items()} | {"Tersoff atom": len(system.tersoff)})
        for term in system.user_terms:
            counts[term.name] += len(term.listed)
        facts = {
            "Title": system.title,
            "Residues": _counted(Counter(labels[1][starts].tolist())),
            "Mass": f"{np.sum(system.masses):,.1f} u",
            "Net charge": f"{round(np.sum(system.charges), 4) + 0:g} e",
            "Velocities": "none" if system.velocities is None else "given",
            "Interactions": _counted(counts),
            "Groups": ", ".join(system.groups),
            "Jigs": _counted(Counter(type(jig).__name__ for jig in system.jigs)),
        }
        yield from ((name, text) for name, text in facts.items() if text)

    return View(f"{len(system):,} atoms, {_box(system.box)}", rows())


def of_structure(structure: Structure) -> View:
    formula = "".join(f"{symbol}{count}" for symbol, count in zip(*np.unique(structure.elements, return_counts=True)))
    line = f"{formula}, {len(structure.bonds)} bonds{', periodic' if structure.cell.any() else ''}"
    if not len(structure):
        return View(line)
    periods = [f"{length:.3f} nm" if length else "none" for length in np.linalg.norm(structure.cell, axis=1)]
    rows = [("Extent", _lengths(np.ptp(structure.positions, axis=0))), ("Parts", str(len(np.unique(structure.parts))))]
    return View(line, rows + [("Periods", ", ".join(periods))] * bool(structure.cell.any()), lambda: _sketch(structure))


def of_evaluation(result: Evaluation) -> View:
    largest = np.linalg.norm(result.forces, axis=1).max()
    return View(f"{result.potential:.7g} kJ/mol, largest force {largest:.4g} kJ/mol/nm", _columns(result.energies))


def of_minimum(minimum: Minimum) -> View:
    ending = f"{'converged' if minimum.converged else 'not converged'} after {minimum.steps:,} steps"
    line = f"{minimum.potential:.7g} kJ/mol, largest force {minimum.largest_force:.4g} kJ/mol/nm, {ending}"
    return View(line, _columns(minimum.energies))


def of_frame(frame: Frame) -> View:
    atoms = "" if frame.positions is None else f", {len(frame.positions):,} atoms"
    return View(f"step {frame.step:,}, {frame.time:.10g} ps{atoms}, {_box(frame.box)}", _columns(frame.energies))


def of_settings(settings: Settings) -> View:
    """The line names what differs from the defaults; the table has every field."""
    items = [item for item in fields(settings) if item.compare]
    texts = {item.name: _shortened(repr(getattr(settings, item.name))) for item in items}
    changed = [item.name for item in items if repr(getattr(settings, item.name)) != repr(item.default)]
    notes = [("note", note) for note in (*settings.notes, *settings.dynamics_refusals)]
    return View(", ".join(f"{name}={texts[name]}" for name in changed) or "as by default", [*texts.items(), *notes])


def _columns(values: dict[str, float]) -> Rows:
    return [(name, f"{value:.7g} {unit_of(name, values)}") for name, value in values.items()]


def _counted(counts: Counter) -> str:
    return _shortened(", ".join(f"{count:,} {name}" for name, count in counts.most_common() if count))


def _shortened(text: str) -> str:
    return text if len(text) <= 300 else f"{text[:300]}..."


def _lengths(lengths: np.ndarray) -> str:
    return " x ".join(f"{length:.3f}" for length in lengths) + " nm"


def _box(box: np.ndarray) -> str:
    return f"box {_lengths(np.linalg.norm(np.atleast_2d(box), axis=1))}" if np.any(box) else "in vacuum"


def _sketch(structure: Structure) -> str:
    """Balls and sticks as SVG, painted from the back. Bonds across a periodic boundary are left out."""
    if len(structure) > MOST_DRAWN:
        return ""
    right, up, towards = [-0.5, 0.866, 0], [-0.296, -0.171, 0.94], [0.814, 0.47, 0.342]  # z is nearly upright
    points = structure.positions @ np.transpose([right, np.negative(up), towards])
    shapes = []
    for (x, y, depth), element in zip(points, structure.elements):
        radius, colour = 0.022 if element == "H" else 0.035, COLOURS.get(element, "#5b8")
        shapes.append((depth + 0.08, f'<circle cx="{x:.3f}" cy="{y:.3f}" r="{radius}" fill="{colour}"/>'))
    for start, end in points[structure.bonds]:
        if np.linalg.norm(end - start) < 0.3:
            path = f"M{start[0]:.3f} {start[1]:.3f}L{end[0]:.3f} {end[1]:.3f}"
            shapes.append(((start[2] + end[2]) / 2, f'<path d="{path}" stroke="#999" stroke-width="0.02"/>'))
    corner, size = points.min(axis=0)[:2] - 0.06, np.ptp(points, axis=0)[:2] + 0.12
    width, height = size * PICTURE_SIZE / max(*size, 1.0)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" stroke="#222" '
        f'stroke-width="0.005" viewBox="{" ".join(f"{value:.3f}" for value in (*corner, *size))}">'
        f"{''.join(shape for _, shape in sorted(shapes))}</svg>"
    )
