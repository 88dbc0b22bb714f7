"""Atoms and bonds, before any force field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from mdlite.arguments import ArgumentError, checked
from mdlite.errors import InputError
from mdlite.jigs import Jig
from mdlite.nano.cell import close_pairs
from mdlite.nano.elements import MASSES, RADII, element_of
from mdlite.nano.jigs import ends, renumbered, transformed
from mdlite.nano.player import MISSING, can_draw, player
from mdlite.system import System, molecules_of
from mdlite.view import Rows, Shown, dimensions

BOND_STRETCH = 1.25  # atoms are bonded within this many times the sum of their covalent radii
MOST_BONDS = {"H": 1, "F": 1, "C": 4, "N": 4, "Si": 4, "Ge": 4}
MOST_DRAWN = 3000  # atoms that a notebook shows unasked
AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}


@checked
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Structure(Shown):
    """A design. It never changes: each method returns a new one. Without `bonds`, they follow from the distances."""

    elements: np.ndarray  # (N,) symbols
    positions: np.ndarray  # (N, 3) nm
    bonds: np.ndarray  # (M, 2) atoms, counted from 0
    orders: np.ndarray  # (M,) 1, 2, 3, or 1.5 if aromatic; 0: to be found from the valences when it is needed
    cell: np.ndarray  # (3, 3) nm; a row is a period, or zeros in a direction that does not repeat
    parts: np.ndarray  # (N,) which operand of `+` each atom came from, counted from 0
    formal_charges: np.ndarray  # (N,) e
    isotope_masses: np.ndarray  # (N,) u; 0 stands for the element's atomic weight
    jigs: tuple[Jig, ...] = ()  # they follow the atoms, and `parameterize` puts them in the system
    built_periods: tuple[float, ...] = ()  # nm: the cell's lengths, for as long as they are a builder's guess

    def __init__(
        self,
        elements: ArrayLike,
        positions: ArrayLike,
        bonds: ArrayLike | None = None,
        orders: ArrayLike = 0,
        cell: ArrayLike = (0, 0, 0),
        parts: ArrayLike = 0,
        formal_charges: ArrayLike = 0,
        isotope_masses: ArrayLike = 0,
        jigs: Sequence[Jig] = (),
        built_periods: Sequence[float] = (),
    ) -> None:
        symbols = _symbols(elements)
        count = len(symbols)
        positions = _array("positions", positions, float, (count, 3), repeat=False)
        cell = _array("cell", np.diag(np.asarray(cell)) if np.ndim(cell) == 1 else cell, float, (3, 3), repeat=False)
        if np.linalg.matrix_rank(cell, tol=0.01) != cell.any(axis=1).sum():
            raise InputError("the cell is flat. Give independent vectors, and zeros for a direction without a period.")
        labels = _array("parts", parts, int, (count,)), _array("formal_charges", formal_charges, int, (count,))
        if bonds is None:
            atoms = np.flatnonzero(~are_ions(symbols, labels[1]))
            bonds = atoms[_bonds_by_distance(symbols[atoms], positions[atoms], cell)]
        else:
            bonds = _checked_bonds(bonds, count)
        orders = _array("orders", orders, float, (len(bonds),))
        if not np.isin(orders, (0, 1, 1.5, 2, 3)).all():
            raise InputError("a bond order must be 1, 1.5, 2 or 3, or 0 if it is unknown.")
        masses = _array("isotope_masses", isotope_masses if np.any(isotope_masses) else 0, float, (count,))
        if (masses < 0).any():
            raise InputError("an isotope's mass must be positive, or 0 for the element's atomic weight.")
        for item, array in zip(fields(self), (symbols, positions, bonds, orders, cell, *labels, masses)):
            array.flags.writeable = False
            object.__setattr__(self, item.name, array)
        for jig in jigs:
            if (last := max(atoms[-1] for atoms in ends(jig).values())) >= count:
                raise jig.error(f"there is no atom {last}. Use indices from 0 to {count - 1}.")
        as_built = len(built_periods) == 3 and np.allclose(built_periods, np.linalg.norm(cell, axis=1), 0, 1e-8)
        object.__setattr__(self, "jigs", tuple(jigs))
        object.__setattr__(self, "built_periods", tuple(map(float, built_periods)) if as_built else ())

    def __len__(self) -> int:
        return len(self.elements)

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        """numpy would take it for a sequence of sequences without end."""
        raise ArgumentError("a Structure is not an array. Give its positions, or the indices that select returns.")

    @property
    def masses(self) -> np.ndarray:
        """(N,) u"""
        weights = [MASSES[symbol] for symbol in self.elements.tolist()]
        return np.where(self.isotope_masses > 0, self.isotope_masses, weights)

    @property
    def center(self) -> np.ndarray:
        """Of mass, in nm."""
        return np.average(self.positions, axis=0, weights=self.masses)

    @property
    def molecules(self) -> np.ndarray:
        """(N,) which of the pieces that the bonds hold together each atom is in, counted from 0."""
        return molecules_of(self.bonds, len(self))

    def split(self) -> "Structure":
        """The same atoms, with each molecule as a part."""
        return replace(self, parts=self.molecules)

    def moved(self, shift: ArrayLike) -> "Structure":
        shift = _array("shift", shift, float, (3,), repeat=False)
        return replace(self, positions=self.positions + shift, jigs=transformed(self.jigs, np.eye(3), shift))

    def turned(self, axis: str | ArrayLike, degrees: float, about: ArrayLike | None = None) -> "Structure":
        """Right-handed about "x", "y", "z" or a vector, through `about` or the centre of mass. The cell turns too."""
        direction = _array("axis", AXES.get(axis, axis) if isinstance(axis, str) else axis, float, (3,), repeat=False)
        if not direction.any():
            raise InputError('the axis has no direction. Give "x", "y", "z" or a vector that is not zero.')
        turn = Rotation.from_rotvec(np.radians(degrees) * direction / np.linalg.norm(direction)).as_matrix().T
        pivot = self.center if about is None else _array("about", about, float, (3,))
        jigs = transformed(self.jigs, turn, pivot - pivot @ turn)
        return replace(self, positions=(self.positions - pivot) @ turn + pivot, cell=self.cell @ turn, jigs=jigs)

    def updated(self, system: System) -> "Structure":
        """With the positions and the periods that its system has come to, as by minimising."""
        if len(system) != len(self) or system.box.any() != self.cell.any():
            raise InputError(f"{system!r} was not made from {self!r}.")
        box = system.box @ system.orientation.T  # its vectors may be others of the same lattice
        cell = np.rint(self.cell @ np.linalg.pinv(box)) @ box
        return replace(self, positions=system.positions @ system.orientation.T, cell=cell)

    def __add__(self, other: "Structure") -> "Structure":
        """The atoms of both, in order, with no new bonds. The parts of `other` are numbered after these."""
        if not isinstance(other, Structure):
            raise ArgumentError(f"only a Structure can be added to a Structure, not a {type(other).__name__}.")
        if self.cell.any() and other.cell.any() and not np.allclose(self.cell, other.cell, atol=1e-6):
            raise InputError("the two structures have different cells. Build them with the same periods.")
        return Structure(
            np.concatenate([self.elements, other.elements]),
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.bonds, other.bonds + len(self)]),
            np.concatenate([self.orders, other.orders]),
            self.cell if self.cell.any() else other.cell,
            np.concatenate([self.parts, other.parts + self.parts.max(initial=-1) + 1]),
            np.concatenate([self.formal_charges, other.formal_charges]),
            np.concatenate([self.isotope_masses, other.isotope_masses]),
            self.jigs + renumbered(other.jigs, len(self) + np.arange(len(other))),
            self.built_periods if self.cell.any() else other.built_periods,
        )

    def select(
        self,
        where: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None,
        *,
        element: ArrayLike | None = None,
        part: ArrayLike | None = None,
        molecule: ArrayLike | None = None,
    ) -> np.ndarray:
        """The indices of the atoms that meet every condition, as in `select(lambda x, y, z: z > 1, element="C")`."""
        chosen = np.ones(len(self), bool)
        if where is not None:
            chosen &= where(*self.positions.T)
        if element is not None:
            chosen &= np.isin(self.elements, _symbols(element))
        if part is not None:
            chosen &= np.isin(self.parts, part)
        if molecule is not None:
            chosen &= np.isin(self.molecules, molecule)
        return np.flatnonzero(chosen)

    def __getitem__(self, selection: np.ndarray | list[int] | slice) -> "Structure":
        """These atoms alone, with the bonds among them."""
        if isinstance(selection, str):
            raise ArgumentError(f"atoms are chosen by their indices, such as those of select(element={selection!r}).")
        atoms = np.atleast_1d(np.arange(len(self))[selection])
        numbers = np.full(len(self), -1)
        numbers[atoms] = np.arange(len(atoms))
        bonds = numbers[self.bonds]
        kept = (bonds >= 0).all(axis=1)
        labels = self.parts[atoms], self.formal_charges[atoms], self.isotope_masses[atoms]
        geometry = self.elements[atoms], self.positions[atoms], bonds[kept], self.orders[kept], self.cell
        return Structure(*geometry, *labels, renumbered(self.jigs, numbers), self.built_periods)

    def _line(self) -> str:
        formula = "".join(f"{symbol}{count}" for symbol, count in zip(*np.unique(self.elements, return_counts=True)))
        return f"{formula}, {len(self.bonds)} bonds{', periodic' if self.cell.any() else ''}"

    def _rows(self) -> Rows:
        if len(self):
            yield "Extent", dimensions(np.ptp(self.positions, axis=0))
            yield "Parts", str(len(np.unique(self.parts)))
            yield "Molecules", str(self.molecules.max() + 1)
        if self.jigs:
            yield "Jigs", ", ".join(type(jig).__name__ for jig in self.jigs)
        if len(self) and self.cell.any():
            periods = np.linalg.norm(self.cell, axis=1)
            yield "Periods", ", ".join(f"{length:.3f} nm" if length else "none" for length in periods)

    def _picture(self) -> str:
        if not 0 < len(self) <= MOST_DRAWN:
            return ""
        parts = self.parts if np.ptp(self.parts) else self.molecules
        return player(self.elements, parts, [("", self.positions)]) if can_draw() else f"<p>{MISSING}</p>"


def are_ions(elements: np.ndarray, formal_charges: np.ndarray) -> np.ndarray:
    """Na+ and Cl-, which form no bonds."""
    return ((elements == "Na") & (formal_charges == 1)) | ((elements == "Cl") & (formal_charges == -1))


def lengths(name: str, values: ArrayLike, count: int = 3) -> np.ndarray:
    """A builder's size in nm. One number stands for all."""
    array = _array(name, values, float, (count,))
    if not (array > 0).all():
        raise InputError(f"{name} must be positive, in nm.")
    return array


def _symbols(elements: ArrayLike) -> np.ndarray:
    words, word_of = np.unique(np.ravel(elements), return_inverse=True)
    symbols = [element_of(word) for word in words.tolist()]
    if None in symbols:
        raise InputError(f"'{words[symbols.index(None)]}' is not an element. List symbols or atomic numbers up to 94.")
    return np.array(symbols, "U2")[word_of]


def _array(name: str, values: ArrayLike, kind: type, shape: tuple[int, ...], repeat: bool = True) -> np.ndarray:
    """A checked copy. With `repeat`, one number may stand for all."""
    try:
        array: np.ndarray = np.array(np.broadcast_to(values, shape) if repeat else values, kind)
        if array.shape == shape and np.isfinite(array).all():
            return array
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"{name} must be {' x '.join(map(str, shape))} finite numbers.")


def _checked_bonds(pairs: ArrayLike, count: int) -> np.ndarray:
    pairs = pairs if np.size(pairs) else np.zeros((0, 2))
    bonds = np.sort(_array("bonds", pairs, int, (np.size(pairs) // 2, 2), repeat=False), axis=1)
    first, second = bonds.T
    if ((first < 0) | (first == second) | (second >= count)).any() or len(np.unique(bonds @ [count, 1])) < len(bonds):
        raise InputError(f"each bond must join two different atoms from 0 to {count - 1}, and be listed once.")
    return bonds


def _bonds_by_distance(symbols: np.ndarray, positions: np.ndarray, cell: np.ndarray) -> np.ndarray:
    radii = BOND_STRETCH * np.array([RADII[symbol] for symbol in symbols.tolist()])
    first, second, distances = close_pairs(positions, positions, cell, 2 * radii.max(initial=0))
    stretches = distances / (radii[first] + radii[second])
    bonded = (first != second) & (stretches < 1)
    pairs = np.column_stack([first, second])[bonded][np.lexsort((stretches[bonded], first[bonded]))]
    # A crowded atom keeps only its tightest bonds, and a bond stays only if both its atoms keep it.
    ranks = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    most = np.array([MOST_BONDS.get(symbol, np.inf) for symbol in symbols.tolist()])
    bonds, ends_keeping = np.unique(np.sort(pairs[ranks < most[pairs[:, 0]]], axis=1), axis=0, return_counts=True)
    return bonds[ends_keeping > 1]
