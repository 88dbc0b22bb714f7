"""A structure or a trajectory to look at: in a notebook, as a page, or as extended XYZ for other viewers."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from html import escape
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mdlite.arguments import ArgumentError, checked
from mdlite.engine.integrators.cell_relaxation import NARROWEST_VACUUM
from mdlite.errors import InputError
from mdlite.io import checkpoint, saved
from mdlite.io.coordinates import GROMACS_SUFFIXES, read_configuration
from mdlite.io.gro import Configuration
from mdlite.io.text import unreadable
from mdlite.io.trajectories import StoredFrame, read_trajectory
from mdlite.io.writing import write_lines
from mdlite.io.xyz import XYZ_SUFFIXES, read_xyz_frames, write_xyz_frames
from mdlite.nano import files
from mdlite.nano.element_guess import element_by_name, elements_of
from mdlite.nano.elements import element_of
from mdlite.nano.player import MISSING, can_draw, player
from mdlite.nano.structure import Structure
from mdlite.system import System

MOST_POSITIONS = 300_000  # atoms times frames in a page; a browser takes a few hundred bytes for each

Source = Structure | System | Configuration

log = logging.getLogger("mdlite")


@checked
def view(
    source: Structure | System | str | Path, trajectory: Any = None, *, color: str = "element", every: int = 1
) -> "View":
    """As a notebook cell's last value it turns and plays. Its `write` makes an .html or an extended .xyz file.

    `source` gives the elements and the parts. It may be the path of a structure, coordinates, a saved system or a
    checkpoint. `trajectory` is the path of an .xtc, .trr or .xyz file, or a list of frames or of positions (nm).
    `color` is "element" or "part". Where there is only one part, each molecule counts as one.
    """
    if color not in ("element", "part"):
        raise InputError(f"the color must be element or part, not '{color}'.")
    if every < 1:
        raise InputError(f"every must be 1 or more frames, not {every}.")
    atoms: Source
    if isinstance(source, Structure | System):
        title, atoms = source.title if isinstance(source, System) else repr(source).strip("<>"), source
    else:
        title, atoms = Path(source).name, _read(Path(source))
        if trajectory is None and Path(source).suffix.lower() in XYZ_SUFFIXES:
            trajectory = source
    if isinstance(trajectory, str | os.PathLike):
        trajectory = Path(trajectory)
        title = trajectory.name
    elif trajectory is not None:
        trajectory = _given_frames(trajectory, len(atoms.positions), _box_of(atoms))
    return View(title, atoms, trajectory, color, int(every))


class View:
    """What `view` returns."""

    def __init__(
        self, title: str, source: Source, trajectory: Path | list[StoredFrame] | None, color: str, every: int
    ) -> None:
        self._title, self._color, self._every = title, color, every
        self._elements, self._parts = _elements_and_parts(source)
        self._trajectory = trajectory or [StoredFrame(0, np.nan, _box_of(source), source.positions)]

    def __repr__(self) -> str:
        return f"<View {self._title}, {len(self._elements):,} atoms>"

    def _repr_html_(self) -> str:
        return self._player("420px")

    @checked
    def write(self, path: str | Path, *, script: str | Path | None = None) -> None:
        """An .html page fetches 3Dmol.js when it is opened, unless `script` is a copy of that to put into it."""
        path = Path(path)
        if path.suffix.lower() in XYZ_SUFFIXES:
            write_xyz_frames(path, np.where(self._elements == "", "X", self._elements), self._parts, self._frames())
            return
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"cannot write {path}: a view is an .html or an .xyz file. Give it one of those suffixes.")
        try:
            library = Path(script).read_bytes() if script else None
        except OSError as error:
            raise unreadable(str(script), error) from None
        title = escape(self._title.encode(errors="backslashreplace").decode())
        head = f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title></head>'
        heading = f'<body style="margin:0"><h1 style="font:bold 16px sans-serif;margin:0.5em">{title}</h1>'
        write_lines(path, [head, heading, self._player("calc(100vh - 90px)", library), "</body></html>"], keep=True)

    def _frames(self) -> Iterator[StoredFrame]:
        frames: Any = self._trajectory
        if isinstance(frames, Path):
            reader = read_xyz_frames if frames.suffix.lower() in XYZ_SUFFIXES else read_trajectory
            frames = reader(frames, len(self._elements))
        return _in_one_piece(islice(frames, 0, None, self._every))

    def _player(self, height: str, script: bytes | None = None) -> str:
        if not can_draw():
            raise InputError(MISSING)
        shown = self._elements != ""  # not the virtual sites
        if not 0 < shown.sum() <= MOST_POSITIONS:
            raise InputError(f"a page shows 1 to {MOST_POSITIONS:,} atoms, not {shown.sum():,}. Write .xyz for OVITO.")
        frames, stride = list[tuple[str, np.ndarray]](), 1
        for number, frame in enumerate(self._frames()):
            if number % stride == 0:
                label = f"frame {number * self._every + 1}" if np.isnan(frame.time) else f"{frame.time:g} ps"
                frames.append((label, frame.positions[shown]))
            if len(frames) * shown.sum() > MOST_POSITIONS:
                frames, stride = frames[::2], 2 * stride
        if stride > 1:
            log.info("The page shows one frame in %d, so that a browser can hold it.", stride * self._every)
        return player(self._elements[shown], self._parts[shown], frames, self._color, height, script)


def _in_one_piece(frames: Iterable[StoredFrame]) -> Iterator[StoredFrame]:
    """A run's files wrap a periodic tube or sheet into the box, whose faces may cut it lengthwise.

    So along each period with vacuum, take the images that lie together, nearest to those of the frame before.
    """
    before = None
    for frame in frames:
        positions = frame.positions.astype(float)
        for vector, across in zip(frame.box, np.linalg.pinv(frame.box).T):
            fractions, vacuum = positions @ across, NARROWEST_VACUUM * np.linalg.norm(across)
            ordered = np.sort(fractions % 1)
            gaps = np.diff(ordered, append=ordered[0] + 1)
            if vector.any() and gaps.max() > vacuum:
                target = fractions.mean() if before is None else before @ across
                if np.ptp(fractions) > 1 - vacuum:
                    positions -= np.outer(np.floor(fractions - ordered[gaps.argmax()] - gaps.max() / 2), vector)
                if periods := np.rint(target - positions.mean(axis=0) @ across):
                    positions += periods * vector
        before = positions.mean(axis=0)
        yield frame._replace(positions=positions)


def _read(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix == checkpoint.SUFFIX:
        return checkpoint.read_checkpoint(path).current
    if suffix == saved.SUFFIX:
        return saved.read_saved(path)[0]
    if suffix in (".xtc", ".trr"):
        raise InputError(f"{path}: this format has no elements. Give the run's .gro or checkpoint first, and then it.")
    if suffix in GROMACS_SUFFIXES:
        return read_configuration(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* holds more than one frame")
        return files.read(path)


def _box_of(source: Source) -> np.ndarray:
    return source.cell if isinstance(source, Structure) else source.box


def _elements_and_parts(source: Source) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, Structure):
        return source.elements, source.parts if len(np.unique(source.parts)) > 1 else source.molecules
    if isinstance(source, System):
        parts = files.parts_of(source)
        known = [element_of(symbol) or "" for symbol in elements_of(source).tolist()]
        return np.array(known), parts if np.ptp(parts) else source.molecules
    names = zip(source.atom_names.tolist(), source.residue_names.tolist())  # of bare coordinates
    residues = np.cumsum(np.diff(source.residue_numbers, prepend=source.residue_numbers[0]) != 0)
    return np.array([element_by_name(*pair) for pair in names]), residues


def _given_frames(frames: Iterable[Any], atoms: int, box: np.ndarray) -> list[StoredFrame]:
    """From anything with `positions`, as a reporter's frames and structures have, or from arrays."""
    found = []
    for frame in frames if isinstance(frames, Iterable) else [None]:
        positions = getattr(frame, "positions", frame)
        if np.shape(positions) != (atoms, 3):
            raise ArgumentError(
                f"view: the trajectory must be a path, or frames with the positions of {atoms:,} atoms. "
                "A reporter's frames have them with atoms=True."
            )
        moment = getattr(frame, "step", 0), getattr(frame, "time", np.nan)
        found.append(StoredFrame(*moment, getattr(frame, "box", box), np.array(positions, float)))
    if not found:
        raise InputError("the trajectory has no frames.")
    return found
