"""The energy is a sum over pairs, in the symbols of Stuart et al.:

    V_R(r_ij) + b_ij V_A(r_ij)                                          REBO
    + C_ij V_LJ(r_ij) (1 - S(r_ij) (1 - S(b*_ij)))                      AIREBO, as is the torsion
    + sum over k, l of w_ik w_ij w_jl V_torsion(omega_kijl)

    b_ij = (p_ij + p_ji) / 2 + pi(N_ij, N_ji, N_conj) + T(N_ij, N_ji, N_conj) sum over k, l of w_ik w_jl sin^2 omega

w is the weight of a bond, and N_ij the sum of the weights of the bonds of i but that to j. C_ij is 1 less the largest
product of weights along one, two or three bonds from i to j. b* is the bond order that the pair would have if bonded.
"""

from typing import NamedTuple

import numpy as np

from mdlite.formula import Number, Vector, exp, maximum, select, sqrt
from mdlite.physics.airebo.splines import GridSpline, cosine_switch, cubic_switch, quintic_splines

TAPER, CUTOFF = 2.16, 3.0  # sigmas, between which V_LJ goes to 0, as with LAMMPS's "pair_style airebo 3.0"
STRAIGHT = 0.005  # a dihedral fades out as the cosine of one of its bond angles comes this close to -1
LAMBDA = 40.0  # 1/nm, in the exponent at a hydrogen atom


class Pair(NamedTuple):
    """Whether each of two atoms is hydrogen."""

    first: Number
    second: Number

    def pick(self, values: np.ndarray) -> Number:
        """This pair's value, from the `values` for CC, CH and HH."""
        both_carbon, mixed, both_hydrogen = map(float, values)
        return select(self.first, select(self.second, both_hydrogen, mixed), select(self.second, mixed, both_carbon))

    @property
    def is_carbon(self) -> Number:
        return self.pick(np.array([1, 0, 0])) > 0

    def turned(self) -> "Pair":
        return Pair(self.second, self.first)


class Bond(NamedTuple):
    """From an atom to its neighbour k."""

    r: Vector  # nm
    hydrogen: Number  # whether k is
    coordination: Number  # of k, if it is carbon: the sum of the weights of all its bonds


class Side(NamedTuple):
    """What the bond order of i and j needs of the other bonds of i. Each is a sum over those."""

    carbons: Number
    hydrogens: Number
    angular_low: Number  # w_ik G(cos theta_jik) exp(lambda_jik), with the G of low coordination
    angular_high: Number
    conjugation: Number


class Airebo:
    """`parameters` has the names of LAMMPS's files, in nm and kJ/mol. One for pairs holds CC, CH and HH."""

    def __init__(self, parameters: dict[str, np.ndarray]) -> None:
        self._given = parameters
        self._p, self._pi, self._t = (GridSpline(f"airebo_{name}", parameters[name]) for name in ("P", "pi", "T"))
        self.full_length, self.bond_cutoff = parameters["rcmin"], parameters["rcmax"]  # nm: w is 1, w is 0
        self.is_rebo = "epsilon" not in parameters
        self.shielding_cutoff = parameters["rcLJmax"]  # nm; beyond it b* has no effect
        self.pair_cutoff = CUTOFF * parameters["sigma"]

    def _range(self, pair: Pair, low: str, high: str) -> tuple[Number, Number]:
        """The arguments of a switch."""
        return pair.pick(self._given[low]), pair.pick(self._per_width(low, high))

    def _per_width(self, low: str, high: str) -> np.ndarray:
        """A switch of no width is a step. Studies of fracture often set rcmin to rcmax."""
        return 1 / np.maximum(self._given[high] - self._given[low], 1e-12)

    def _coordination_switch(self, count: Number, low: str, high: str) -> Number:
        return cosine_switch(count, self._given[low].item(), self._per_width(low, high).item())

    def weight(self, pair: Pair, r: Number) -> Number:
        return cosine_switch(r, *self._range(pair, "rcmin", "rcmax"))

    def bond_energy(self, pair: Pair, r: Number, order: Number) -> Number:
        given = self._given
        repulsion = pair.pick(given["A"]) * (1 + pair.pick(given["Q"]) / r) * exp(-pair.pick(given["alpha"]) * r)
        attraction = sum(pair.pick(b) * exp(-pair.pick(beta) * r) for b, beta in zip(given["BIJc"], given["Beta"]))
        return self.weight(pair, r) * (repulsion - order * attraction)

    # The bond order.

    def side(self, pair: Pair, r_ij: Vector, length: Number, ik: Bond) -> Side:
        """What one bond adds. `length` stands for that of r_ij in lambda."""
        r_ik = ik.r.length()
        w = self.weight(Pair(pair.first, ik.hydrogen), r_ik)
        low, high = self._g(pair.first, r_ij.dot(ik.r) * (1 / r_ij.length()) * (1 / r_ik))
        rest_k, rest_j = (Pair(True, hydrogen).pick(self._given["rho"]) for hydrogen in (ik.hydrogen, pair.second))
        strength = w * select(pair.first, exp(LAMBDA * ((rest_k - r_ik) - (rest_j - length))), 1.0)
        carbons, hydrogens = select(ik.hydrogen, 0.0, w), select(ik.hydrogen, w, 0.0)
        unsaturated = self._coordination_switch(ik.coordination - w, "Nmin", "Nmax")
        return Side(carbons, hydrogens, strength * low, strength * high, carbons * unsaturated)

    def _g(self, hydrogen: Number, cosine: Number) -> list[Number]:
        """G(cos theta) at low and at high coordination, which are the same at a hydrogen atom."""
        given = self._given
        (of_hydrogen,) = quintic_splines(given["G_H_knots"], given["G_H"], cosine)
        return [select(hydrogen, of_hydrogen, g) for g in quintic_splines(given["G_C_knots"], given["G_C"], cosine)]

    def order_without_dihedrals(self, pair: Pair, own: Side, other: Side) -> Number:
        mean = (self._sigma_pi(pair, own) + self._sigma_pi(pair.turned(), other)) / 2
        return mean + self._pi(pair.pick(np.arange(3)), *_coordinations(own, other))

    def dihedral_coefficient(self, pair: Pair, own: Side, other: Side) -> Number:
        """T(N_ij, N_ji, N_conj), which is 0 unless both atoms are carbon."""
        return select(pair.is_carbon, self._t(0.0, *_coordinations(own, other)), 0.0)

    def _sigma_pi(self, pair: Pair, side: Side) -> Number:
        """p_ij"""
        low = self._coordination_switch(side.carbons + side.hydrogens, "NCmin", "NCmax")
        angular = side.angular_high + low * (side.angular_low - side.angular_high)
        correction = select(pair.first, 0.0, self._p(select(pair.second, 1.0, 0.0), side.carbons, side.hydrogens))
        return 1 / sqrt(1 + angular + correction)

    # About a pair of carbon atoms.

    def twist(self, r_ij: Vector, ik: Bond, jl: Bond) -> Number:
        """One dihedral's term of the sum that T multiplies. Bonds to hydrogen fade sooner here than elsewhere."""
        cosine, weight = _dihedral(r_ij, ik.r, jl.r)
        for bond in ik, jl:
            weight *= cosine_switch(bond.r.length(), *self._range(Pair(False, bond.hydrogen), "rcmin", "rcmaxp"))
        return weight * (1 - cosine * cosine)

    def torsion_energy(self, r_ij: Vector, ik: Bond, jl: Bond) -> Number:
        cosine, weight = _dihedral(r_ij, ik.r, jl.r)
        for r, hydrogen in (r_ij, False), (ik.r, ik.hydrogen), (jl.r, jl.hydrogen):
            weight *= self.weight(Pair(False, hydrogen), r.length())
        barrier = Pair(ik.hydrogen, jl.hydrogen).pick(self._given["epsilonT"])
        return weight * barrier * (256 / 405 * (0.5 + 0.5 * cosine) ** 5 - 0.1)

    # Between atoms that are not fully bonded.

    def pair_energy(self, pair: Pair, r: Number) -> Number:
        """V_LJ, or the Morse potential that takes its place in AIREBO-M."""
        given, sigmas = self._given, r * pair.pick(1 / self._given["sigma"])
        if "epsilonM" in given:
            decay = exp(pair.pick(given["alphaM"]) * (pair.pick(given["reqM"]) - r))
            energy = pair.pick(given["epsilonM"]) * decay * (decay - 2)
        else:
            sixth = (pair.pick(given["sigma"]) * (1 / r)) ** 6
            energy = pair.pick(4 * given["epsilon"]) * sixth * (sixth - 1)
        return energy * cubic_switch(sigmas, TAPER, 1 / (CUTOFF - TAPER))

    def shielded_pair_energy(self, pair: Pair, path_weight: Number, r: Number, order: Number) -> Number:
        """Two atoms do not repel each other if a path joins them, or if they could form a bond of this order."""
        close = cubic_switch(r, *self._range(pair, "rcLJmin", "rcLJmax"))
        saturated = cubic_switch(order, *self._range(pair, "bLJmin", "bLJmax"))
        return (1 - path_weight) * self.pair_energy(pair, r) * (1 - close * (1 - saturated))

    def path_weight(self, pair: Pair, r_ij: Vector, ik: Bond, jl: Bond) -> Number:
        """The weight of the path i-k-l-j. If k is l, that is the weight of i-k-j."""
        r_kl = r_ij + jl.r - ik.r
        middle = self.weight(Pair(ik.hydrogen, jl.hydrogen), sqrt(maximum(r_kl.dot(r_kl), 1e-6)))
        first = self.weight(Pair(pair.first, ik.hydrogen), ik.r.length())
        return first * middle * self.weight(Pair(pair.second, jl.hydrogen), jl.r.length())


def _coordinations(own: Side, other: Side) -> tuple[Number, Number, Number]:
    """N_ij, N_ji and N_conj"""
    return own.carbons + own.hydrogens, other.carbons + other.hydrogens, 1 + own.conjugation**2 + other.conjugation**2


def _dihedral(r_ij: Vector, r_ik: Vector, r_jl: Vector) -> tuple[Number, Number]:
    """cos omega, which is 1 for cis, and a weight that is 0 where three atoms are in line and omega has no value."""
    normals, weight = [], 1.0
    for towards, r in (r_ij, r_ik), (-r_ij, r_jl):
        per_lengths = (1 / r_ij.length()) * (1 / r.length())
        normal = r_ij.cross(r) * per_lengths
        sine_squared = normal.dot(normal)
        bent = 1 - cubic_switch(towards.dot(r) * per_lengths, -1.0, 1 / STRAIGHT)
        weight *= select(sine_squared > 1e-9, bent, 0.0)
        normals.append(normal * (1 / sqrt(maximum(sine_squared, 1e-9))))
    return normals[0].dot(normals[1]), weight
