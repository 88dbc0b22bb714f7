"""Short-range forces without a list: each atom against vectors of the atoms after it."""

from mdlite.backends.cpu.layout import DIRECT_BLOCK as BLOCK
from mdlite.backends.cpu.layout import FAR, SUMS_PITCH
from mdlite.backends.cpu.simd import (
    Doubles,
    Floats,
    Formula,
    Ints,
    advance,
    compiled,
    evaluate,
    fma,
    from_bits,
    load,
    select,
    splat,
    store,
    total,
)
from mdlite.backends.cpu.target import LANES
from mdlite.backends.interface import COULOMB_SLOT, LENNARD_JONES_SLOT

# The vectors of each block of atoms in a thread's scratch: its own numbers, then separations from the atom in hand.
X, Y, Z, CHARGE, A, B, FX, FY, FZ, DX, DY, DZ, SQUARED = (LANES * number for number in range(13))


@compiled
def forces(
    thread: int,
    threads: int,
    full: Formula,
    nearest_image: Formula,
    positions: Floats,
    lennard_jones: Floats,
    masks: Ints,
    atoms: int,
    scratch: Floats,
    pitch: int,
    layers: Floats,
    sums: Doubles,
    with_virial: int,
    with_energies: int,
) -> None:
    """`masks` has a word for each atom and block: bit k says "excluded", and bit 16 + k "not after this atom"."""
    blocks, zero = (atoms + LANES - 1) // LANES, splat(0, LANES)
    scratch = advance(scratch, thread * pitch * BLOCK)
    sums = advance(sums, SUMS_PITCH * thread)
    for atom in range(atoms):
        own = advance(scratch, atom // LANES * BLOCK + atom % LANES)
        own[X], own[Y], own[Z] = positions[4 * atom], positions[4 * atom + 1], positions[4 * atom + 2]
        own[CHARGE], own[A], own[B] = positions[4 * atom + 3], lennard_jones[2 * atom], lennard_jones[2 * atom + 1]

    for turn in range((atoms + threads - 1 - thread) // threads):
        atom = thread + turn * threads
        own, words = advance(scratch, atom // LANES * BLOCK + atom % LANES), advance(masks, atom * blocks)
        x, y, z, charge, a, b = own[X], own[Y], own[Z], own[CHARGE], own[A], own[B]
        for block in range(atom // LANES, blocks):
            other = advance(scratch, block * BLOCK)
            apart = load(other, X, LANES) - x, load(other, Y, LANES) - y, load(other, Z, LANES) - z
            dx, dy, dz = evaluate(nearest_image, apart)
            squared = fma(dx, dx, fma(dy, dy, dz * dz))
            squared = select(from_bits(~words[block] >> 16), squared, FAR * FAR)
            store(other, DX, (dx, dy, dz, squared))

        fx = fy = fz = coulomb = dispersion = xx = yy = zz = xy = xz = yz = zero
        for block in range(atom // LANES, blocks):
            other = advance(scratch, block * BLOCK)
            included, charges = from_bits(~words[block]), load(other, CHARGE, LANES) * charge
            inputs = load(other, SQUARED, LANES), included, charges, a, b, load(other, A, LANES), load(other, B, LANES)
            scale, coulomb_energy, lennard_jones_energy = evaluate(full, inputs)
            dx, dy, dz = load(other, DX, LANES), load(other, DY, LANES), load(other, DZ, LANES)
            on_x, on_y, on_z = scale * dx, scale * dy, scale * dz  # the neighbours' forces
            fx, fy, fz = fx + on_x, fy + on_y, fz + on_z
            store(
                other, FX, (load(other, FX, LANES) + on_x, load(other, FY, LANES) + on_y, load(other, FZ, LANES) + on_z)
            )
            coulomb, dispersion = coulomb + coulomb_energy, dispersion + lennard_jones_energy
            if with_virial:
                xx, yy, zz = fma(dx, on_x, xx), fma(dy, on_y, yy), fma(dz, on_z, zz)
                xy, xz, yz = fma(dx, on_y, xy), fma(dx, on_z, xz), fma(dy, on_z, yz)
        row = advance(layers, 4 * (thread * atoms + atom))
        row[0], row[1], row[2] = row[0] - total(fx), row[1] - total(fy), row[2] - total(fz)
        if with_virial:
            products = xx, yy, zz, xy, xz, yz
            for slot in range(6):
                sums[slot] += total(products[slot])
        if with_energies:
            sums[COULOMB_SLOT] += total(coulomb)
            sums[LENNARD_JONES_SLOT] += total(dispersion)

    for atom in range(atoms):
        own, row = advance(scratch, atom // LANES * BLOCK + atom % LANES), advance(layers, 4 * (thread * atoms + atom))
        row[0], row[1], row[2] = row[0] + own[FX], row[1] + own[FY], row[2] + own[FZ]
    for block in range(blocks):
        store(scratch, block * BLOCK + FX, (zero, zero, zero))
