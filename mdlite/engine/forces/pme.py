"""The launches of PME's reciprocal part."""

import math

import numpy as np

from mdlite import fft, limits
from mdlite.backends.interface import VIRIAL_PAIRS, Loops, Mesh
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.forces.waves import Waves
from mdlite.formula import Number, Value, Vector, trace
from mdlite.physics import pme
from mdlite.physics.box import Box
from mdlite.plan import Array, Launch, Map, for_each

COARSE = 0.5  # grid spacing times about beta; on a finer grid, the highest frequencies are next to nothing


class ReciprocalSpace:
    def __init__(self, context: ForceContext, potential: pme.LongRange, loops: Loops, largest_charge: float) -> None:
        settings = context.settings
        self._settings, self._state, self._potential = settings, context.state, potential
        self._order = pme.EWALD_ORDER if settings.plain_ewald else settings.pme_order
        self.shape = shape = pme.grid_shape(context.system.box, settings)
        if math.prod(shape) > limits.GRID_POINTS:
            raise settings.error(
                "pme_grid" if any(settings.pme_grid) else "pme_spacing",
                f"a PME grid of {' x '.join(map(str, shape))} is past the limit of {limits.GRID_POINTS:,} points. "
                "Use a coarser grid or a smaller box.",
            )
        spacing = (np.linalg.norm(context.system.box, axis=1) / shape).max()
        sharpness = math.sqrt(-math.log(settings.ewald_tolerance)) / settings.coulomb_cutoff
        self._sign_matters = np.tril(context.system.box, -1).any() and spacing * sharpness > COARSE
        self._grid = loops.grid(shape, self._order, largest_charge)
        self.convolution = fft.convolution(context.fft, context.device, self._grid)

        highest = pme.chosen_sizes(context.system.box, settings) if settings.plain_ewald else shape
        self._waves = Waves(self.convolution.frequencies, self.convolution.multiplicities, shape, self._order, highest)
        del self.convolution.frequencies, self.convolution.multiplicities  # several times the grid's memory
        self._count = self._waves.count
        self._influence, self._power = Array("influence", self._count), self.convolution.new_power(self._count)

    def twin(self, context: ForceContext, loops: Loops, largest_charge: float) -> "ReciprocalSpace":
        """For other charges, on a grid of its own. It shares this one's influence, so need not follow the box."""
        twin = ReciprocalSpace(context, self._potential, loops, largest_charge)
        twin._waves, twin._influence = self._waves, self._influence
        return twin

    def follow_box(self) -> Map:
        def compute(index: Value) -> None:
            self._influence[index] = sum(influence for _, influence in self._own_waves(index))

        return for_each("influence", self._count, compute)

    def mesh(self, sums: EnergySums | None) -> Mesh:
        box, shape, order = self._box, self.shape, self._order
        stencil = trace(lambda *xyz: pme.stencil(Vector(*xyz), box(), shape, order), *["float"] * 3)
        force = trace(lambda charge, *xyz: [*pme.force(charge, Vector(*xyz), box(), shape)], *["float"] * 4)
        convolve = self.convolution.from_charges(self._influence, self._power if sums else None)
        return Mesh(self._grid, order, stencil, force, [*convolve, self._sum_waves(sums)] if sums else convolve)

    def _box(self) -> Box:
        return pme.mesh_box(self._state.box(), self._settings)

    def _own_waves(self, index: Value) -> list[tuple[Vector, Number]]:
        """The waves that an element of the spectrum stands for, and their shares of its influence."""
        (frequency, correction, _), box = self._waves.line(index), self._box()
        frequencies = [frequency]
        if self._sign_matters:
            frequencies.append(pme.other_sign(frequencies[0], self.shape))
        waves = [pme.wave_vector(each, box) for each in frequencies]
        return [(wave, self._potential.influence(wave, correction, box) / len(waves)) for wave in waves]

    def _sum_waves(self, sums: EnergySums) -> Launch:
        def add(index: Value) -> None:
            waves, multiplicity = self._own_waves(index), self._waves.line(index)[2]
            for wave, influence in waves if self._sign_matters else [(waves[0][0], self._influence[index])]:
                energy = influence * self._power[index] * (multiplicity / 2)
                sums.add_energy(self._potential.energy_name, energy)
                scaled, components = energy * self._potential.virial_factor(wave), tuple(wave)
                for slot, (a, b) in enumerate(VIRIAL_PAIRS):
                    sums.add(slot, (energy if a == b else 0.0) - scaled * components[a] * components[b])

        return for_each("mesh_energy", self._count, add)
