"""How much a pair list misses: pairs beyond its radius that come within the cut-off during its life.

The model follows Pall and Hess, Comput. Phys. Commun. 184, 2641 (2013): displacements are Gaussian and
ballistic, the fluid is uniform beyond the cut-off, and errors of opposite sign cancel only in part.
"""

import math

import numpy as np

from mdlite.physics.constants import BAR, BOLTZMANN, COULOMB
from mdlite.physics.coulomb import Ewald, ReactionField, Separation
from mdlite.physics.lennard_jones import LennardJones
from mdlite.physics.terms.user import largest_pair_energy
from mdlite.settings import Settings
from mdlite.system import System

# Whole clusters are listed, so most pairs just beyond the radius are in the list anyway. This share is not.
UNLISTED_SHARE = 0.4
UNCANCELLED = 0.5  # of the missed Coulomb energy, which has both signs; water measures less
PRESSURE_TOLERANCE = 1.0  # bar; missed dispersion is always attractive, so it biases the pressure

_DEPTHS = (np.arange(24) + 0.5) / 4  # standard deviations inside the cut-off
_STARTS = np.linspace(0, 8, 161)
# The mean of max(0, g - start) for a standard normal g, as a logarithm so that it interpolates well.
_LOG_OVERSHOOT = np.log(
    [math.exp(-(u**2) / 2) / math.sqrt(2 * math.pi) - u * math.erfc(u / 2**0.5) / 2 for u in _STARTS]
)


class BufferModel:
    def __init__(self, system: System, settings: Settings, coulomb: Ewald | ReactionField) -> None:
        self._settings, self._coulomb, self._atoms = settings, coulomb, len(system)
        self.cutoff = max(settings.coulomb_cutoff, settings.vdw_cutoff)
        mobility = _mobility(system)
        # Atoms that move alike form a class, which moves like its fastest member.
        bins = np.round(np.log2(np.maximum(mobility[:2], 1e-3)) * [[2], [1]]).astype(int)
        classes = np.unique(bins[0] * 1000 + bins[1], return_inverse=True)[1]
        self._mobility = np.array([mobility[:, classes == number].max(axis=1) for number in range(classes.max() + 1)]).T
        charges = np.bincount(classes, abs(system.charges))
        shape = len(charges), len(system.c6)
        members = np.bincount(np.ravel_multi_index((classes, system.atom_types), shape), minlength=math.prod(shape))
        members = members.reshape(shape)
        # Sums over all pairs of atoms of two classes.
        self._charge_products = UNCANCELLED * np.outer(charges, charges) * COULOMB / settings.epsilon_r
        self._c6, self._c12 = (members @ abs(table) @ members.T for table in (system.c6, system.c12))
        self._user_terms = []
        for term in system.nonbonded_terms:
            first, second = (np.bincount(classes, selection) for selection in term.selections)
            self._user_terms.append((term, np.maximum(np.outer(first, second), np.outer(second, first))))

    def buffers(self, lifetimes: np.ndarray, temperature: float, density: float) -> np.ndarray:
        """The smallest buffers (nm) that keep lists of these lifetimes (steps) within the tolerances."""
        time_step, allowed = self._settings.time_step, self._settings.buffer_tolerance
        spread = self._spread(np.maximum(lifetimes - 1, 1e-3) * time_step, temperature)[..., None]
        energy, virial = self._missed(self.cutoff - np.minimum(_DEPTHS * spread, self.cutoff / 2))
        low, high = np.zeros(len(lifetimes)), np.full(len(lifetimes), 8 * spread.max())
        for _ in range(14):
            buffer = (low + high) / 2
            starts = buffer[:, None, None, None] / spread + _DEPTHS
            # Unlisted neighbours of an atom in each slice of depth, as a share of all atoms.
            slices = np.exp(np.interp(starts, _STARTS, _LOG_OVERSHOOT)) * spread * (_DEPTHS[1] - _DEPTHS[0])
            scale = UNLISTED_SHARE * 4 * math.pi * (self.cutoff + buffer) ** 2 * density / self._atoms / 2
            drift = scale * (slices * energy).sum(axis=(1, 2, 3)) / (self._atoms * lifetimes * time_step)
            # The error grows faster than linearly with the list's age, so its mean is below half the last value.
            pressure = scale * (slices * virial).sum(axis=(1, 2, 3)) * density / self._atoms / 3 * BAR / 2
            enough = (drift <= allowed) & (pressure <= PRESSURE_TOLERANCE)
            low, high = np.where(enough, low, buffer), np.where(enough, buffer, high)
        return np.where(lifetimes > 1, high, 0.0)

    def _spread(self, times: np.ndarray, temperature: float) -> np.ndarray:
        """(times, classes, classes): the standard deviation of a pair's displacement along one axis, in nm."""
        translating, rotating, arm = self._mobility
        ballistic = BOLTZMANN * temperature * times[:, None] ** 2
        arc, widest_arc = 2 / 3 * ballistic * rotating, 2 / 3 * arm**2
        variance = ballistic * translating + arc * widest_arc / np.maximum(arc + widest_arc, 1e-30)
        return np.sqrt(variance[:, :, None] + variance[:, None, :] + 1e-20)

    def _missed(self, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """|V|, and |r F| but for Coulomb's, at distances (times, classes, classes, depths), summed over pairs."""
        form, reached = LennardJones(self._settings), r < self._settings.vdw_cutoff
        dispersion, repulsion = (
            abs(np.array(form(Separation.of(r * r), *unit))) * reached for unit in ((6.0, 0.0), (0.0, 12.0))
        )
        force, energy = dispersion * self._c6[..., None] + repulsion * self._c12[..., None]
        for term, pairs in self._user_terms:
            here, further = (largest_pair_energy(term, r * stretch) * pairs[..., None] for stretch in (0.9999, 1.0))
            energy, force = energy + here, force + abs(here - further) * (r < term.cutoff) / (1e-4 * r * r)
        coulomb = abs(self._coulomb(r * r, True).energy) * (r < self._settings.coulomb_cutoff)
        return energy + coulomb * self._charge_products[..., None], force * r * r


def _mobility(system: System) -> np.ndarray:
    """(3, N): each atom translates with its heaviest bonded partner, and rotates about their centre of mass.

    The rows are the inverse masses of those two motions, and the rotation's arm in nm.
    """
    masses, atoms = _moving_masses(system), np.arange(len(system))
    links = np.concatenate([system.links, system.links[:, ::-1]])
    links = links[(system.masses[links[:, 0]] == 0) | (system.masses[links[:, 1]] > 0)]  # a site holds no atom back
    links = links[np.argsort(masses[links[:, 1]], kind="stable")]
    partners = atoms.copy()
    partners[links[:, 0]] = links[:, 1]
    partner_masses = np.where(partners == atoms, 0, masses[partners])
    joint = masses + partner_masses
    bonds = system.positions[partners] - system.positions
    lengths = np.linalg.norm(bonds - np.rint(bonds @ np.linalg.pinv(system.box)) @ system.box, axis=1)
    return np.array([1 / joint, 1 / masses - 1 / joint, lengths * partner_masses / joint])


def _moving_masses(system: System) -> np.ndarray:
    """A virtual site is taken to move as fast as the lightest atom that it is built from."""
    masses = np.where(system.masses > 0, system.masses, system.masses[system.masses > 0].min())
    for sites in system.virtual_sites.values():
        masses[sites.atoms[:, 0]] = masses[sites.atoms[:, 1:]].min(axis=1)
    return masses
