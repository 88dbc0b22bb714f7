"""How objects show themselves: a line at a prompt, and a table in a notebook. It knows none of their classes."""

from collections import Counter
from collections.abc import Iterable
from html import escape

import numpy as np

from mdlite.units import unit_of

Rows = Iterable[tuple[str, str]]


class Shown:
    """A dataclass that inherits this needs `repr=False`."""

    def _line(self) -> str:
        raise NotImplementedError

    def _rows(self) -> Rows:
        raise NotImplementedError

    def _picture(self) -> str:
        return ""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._line()}>"

    def _repr_html_(self) -> str:
        cells = "".join(
            f'<tr><th style="text-align:left">{escape(name)}</th><td>{escape(text)}</td></tr>'
            for name, text in self._rows()
        )
        # Those classes keep MathJax from reading dollar signs in a user's text.
        html = (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{type(self).__name__}</b> {escape(self._line())}</p>'
            f"{self._picture()}<table>{cells}</table></div>"
        )
        return html.encode(errors="backslashreplace").decode()  # a file's bytes may not have been UTF-8


def with_units(values: dict[str, float]) -> Rows:
    return [(name, f"{value:.7g} {unit_of(name, values)}") for name, value in values.items()]


def counted(counts: Counter) -> str:
    return shortened(", ".join(f"{count:,} {name}" for name, count in counts.most_common() if count))


def shortened(text: str) -> str:
    return text if len(text) <= 300 else f"{text[:300]}..."


def dimensions(lengths: np.ndarray) -> str:
    return " x ".join(f"{length:.3f}" for length in lengths) + " nm"


def describe_box(box: np.ndarray) -> str:
    return f"box {dimensions(np.linalg.norm(np.atleast_2d(box), axis=1))}" if np.any(box) else "in vacuum"
