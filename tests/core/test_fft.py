import numpy as np
import pytest

from mdlite import InputError, Settings, fft
from mdlite.engine.forces.total import Forces
from mdlite.engine.state import State
from mdlite.physics.pme import grid_shape
from mdlite.plan import Array, buffers_of

from .systems import PLAIN, device, particles, relative_error

SHAPES = [(6, 6, 6), (25, 25, 25), (7, 9, 15), (28, 40, 12), (44, 13, 11), (10, 52, 33), (81, 6, 39), (4, 168, 5)]
SHAPES += [(60, 60, 4), (64, 63, 4)]  # the largest square plane that a GPU's group holds, and one that it does not

# What grompp 2026.3 picks for the fewest points that the spacing allows.
GROMPP_SIZES = {
    **{4: 6, 5: 6, 7: 8, 9: 10, 11: 12, 13: 14, 15: 16, 17: 20, 21: 24, 25: 25, 26: 28, 29: 32, 33: 36, 37: 40, 41: 42},
    **{43: 44, 45: 48, 49: 52, 53: 56, 57: 60, 61: 64, 65: 72, 73: 80, 81: 84, 85: 96, 97: 100, 101: 104, 105: 108},
    **{109: 112, 113: 120, 121: 128, 129: 144, 145: 160, 161: 168, 169: 192, 193: 200, 201: 208, 209: 216, 217: 224},
    **{225: 240, 241: 256, 257: 280, 281: 288, 289: 300, 301: 320, 321: 324, 325: 336, 337: 384, 385: 400, 401: 416},
    **{417: 432, 433: 448, 449: 480, 481: 512, 513: 560, 561: 576, 577: 600, 601: 640, 641: 648, 649: 672, 673: 768},
}


def open_convolution(backend, provider, shape, threads=1):
    opened = device(backend, threads)
    opened.small_system = 0  # or its loops would have no mesh
    system = particles([[0, 0, 0]], [3, 3, 3], 0.1)
    pair_list = Forces(system, PLAIN, State(1), opened, "auto", 1.0).pair_list
    return fft.convolution(provider, opened, pair_list.open_loops(opened, np.zeros((1, 2), np.float32)).grid(shape, 4))


def check_against_numpy(convolution):
    grid, random = convolution.grid, np.random.default_rng(0)
    values, kernel = random.standard_normal((2, *grid.shape))
    factors, waves = np.fft.fftn(kernel).real, tuple(convolution.frequencies.T)  # equal at k and -k
    influence, power = Array.of("influence", factors[waves]), Array("power", len(waves[0]))
    places = np.tensordot([1, grid.row_pitch, grid.plane_pitch], np.indices(grid.shape), 1)
    memory = np.zeros(grid.values.shape, np.float32)
    memory[places] = values

    launches = convolution.from_charges(influence, power)
    executor = convolution.device.load(buffers_of(launches))
    if grid.charges:
        executor.write(grid.charges.units, np.rint(memory / grid.charges.unit))
    else:
        executor.write(grid.values, memory)
    executor.run(launches)
    spectrum, weights = np.fft.fftn(values), convolution.multiplicities
    assert relative_error(executor.read(grid.values)[places], np.fft.ifftn(spectrum * factors, norm="forward")) < 1e-6
    assert relative_error(executor.read(power) * weights, abs(spectrum[waves]) ** 2 * weights) < 1e-6
    assert weights.sum() == values.size


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("provider", ["builtin", "numpy", "scipy"])
def test_providers_filter_a_grid_as_numpy_does(backend, provider, shape):
    check_against_numpy(open_convolution(backend, provider, shape))


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_may_outnumber_the_planes(threads):
    check_against_numpy(open_convolution("cpu", "builtin", (9, 7, 4), threads))


def test_a_large_prime_factor_is_refused_by_name_and_served_by_auto(backend):
    with pytest.raises(InputError, match="17 x 8 x 8"):
        open_convolution(backend, "builtin", (17, 8, 8))
    check_against_numpy(open_convolution(backend, "auto", (17, 8, 8)))


def test_grid_sizes_are_those_of_grompp():
    for least, size in GROMPP_SIZES.items():
        box = np.diag([least - 0.4, size, 24]) / 2
        assert grid_shape(box, Settings(pme_spacing=0.5)) == (size, size, 24)
