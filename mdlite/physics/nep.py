"""The neuroevolution potential NEP4: Fan et al., J. Chem. Phys. 157, 114801 (2022); Song et al., Nat. Commun. 15,
10208 (2024).

An atom's energy is a network's function of its descriptor. With g_n(r) = sum over k of c_nk f_k(r), that holds the
radial sums of g_n(r_ij) over the neighbours j, and the invariants of the angular sums of g_n(r_ij) Y_lm(r_ij).
"""

import math
from collections.abc import Sequence

from mdlite.formula import Number, cos, exp, maximum, minimum
from mdlite.physics.spherical_harmonics import harmonics, triple_invariant
from mdlite.physics.tersoff import squared_sine

# The degrees l of the four- and five-body invariants that a model may have, in the order of its descriptor.
HIGHER_INVARIANTS = (2, 2, 2), (1, 1, 1, 1), (1, 1, 2), (1, 2, 3), (2, 3, 3), (1, 3, 4)


def dot(a: Sequence[Number], b: Sequence[Number]) -> Number:
    return sum(x * y for x, y in zip(a, b))


def basis(fraction: Number, size: int) -> list[Number]:
    """T_k(x) f_c, the Chebyshev polynomials times the cut-off function, at this fraction of the cut-off.

    The paper's f_k is the mean of the k-th and the first of these. All are 0 from the cut-off on, as are their slopes.
    """
    t = maximum(0.0, 1 - fraction)
    x = 2 * (t * t) - 1
    cutoff_function = squared_sine(t)  # (1 + cos(pi fraction)) / 2
    functions, twice_x = [cutoff_function, x * cutoff_function], 2 * x
    while len(functions) < size:
        functions.append(twice_x * functions[-1] - functions[-2])
    return functions[:size]


def invariants(moment_sums: Sequence[Number], l_max: int, higher: Sequence[Sequence[int]]) -> list[Number]:
    """The descriptor's components for one n: the three-body ones for l from 1 to `l_max`, and then the `higher`."""
    sums = harmonics(moment_sums, l_max)
    found = [dot(sums[degree], sums[degree]) for degree in range(1, l_max + 1)]
    for degrees in higher:
        if len(degrees) == 3:
            found.append(triple_invariant(*(sums[degree] for degree in degrees)))
        else:
            found.append(7 / 15 * found[0] ** 2)  # what the sum over four harmonics of l = 1 comes to
    return found


def neuron(descriptor: Sequence[Number], weights: Sequence[Number]) -> Number:
    """Its share of the atom's energy. `weights` has one for each component, then the bias and the output's weight."""
    *inputs, bias, output = weights
    activation = minimum(20.0, dot(descriptor, inputs) - bias)  # the bound keeps exp finite
    return output * (1 - 2 / (exp(2 * activation) + 1))  # tanh


def zbl(r: Number, inner: Number, outer: Number, *screening: Number) -> Number:
    """The repulsion of two screened nuclei (Ziegler, Biersack and Littmark), switched off from `inner` to `outer`.

    `screening` holds the factor (kJ/mol nm) and the rate (1/nm) of each exponential in turn.
    """
    switch = 0.5 + 0.5 * cos(math.pi * minimum(1.0, maximum(0.0, (r - inner) / (outer - inner))))
    return switch * sum(factor * exp(-rate * r) for factor, rate in zip(screening[::2], screening[1::2])) / r
