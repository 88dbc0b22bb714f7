// Move each slot's pair force to its atom; with a mesh (ORDER > 0), add the force from the potential on the grid.
// PARTS neighbouring threads share an atom, and load neighbouring words of the grid.
//
// In a launch of its own, the threads go through the slots. As the start of the launch that moves the atoms, they are
// given the TAKEN atoms of one of its items, or EMPTY.
#include "neighbours.h"
#include "mesh.h"

#define OWN_ATOMS (TAKEN ? TAKEN : 1)
#define ADDING_PARTS (SHUFFLES ? 1 : PARTS)  // without shuffles, each adds its own part to the atom

#if ORDER
// One part of the mesh's force on an atom.
DEVICE force_results gather(stencil_given spline, force_given conversion, float4 atom, int part, int size_x, int size_y,
                            int size_z, GLOBAL const float* potential) {
    stencil_results at = stencil(spline, atom.x, atom.y, atom.z);
    float by_x = 0.0f, by_y = 0.0f, by_z = 0.0f;
    UNROLL
    for (int first = 0; first < ORDER; first += PARTS) {
        int x = grid_point(at.value[0], min(first + part, ORDER - 1), size_x);
        float plane = 0.0f, plane_by_y = 0.0f, plane_by_z = 0.0f;
        UNROLL
        for (int z = 0; z < ORDER; z++) {
            float line = 0.0f, line_by_y = 0.0f;
            UNROLL
            for (int y = 0; y < ORDER; y++) {
                int row = grid_point(at.value[2], z, size_z) * size_y + grid_point(at.value[1], y, size_y);
                float value = potential[row * size_x + x];
                line = fma(value, at.value[WEIGHT(1, y)], line);
                line_by_y = fma(value, at.value[SLOPE(1, y)], line_by_y);
            }
            plane = fma(line, at.value[WEIGHT(2, z)], plane);
            plane_by_y = fma(line_by_y, at.value[WEIGHT(2, z)], plane_by_y);
            plane_by_z = fma(line, at.value[SLOPE(2, z)], plane_by_z);
        }
        float weight = at_point(at.value + WEIGHT(0, 0), first + part);
        by_x = fma(plane, at_point(at.value + SLOPE(0, 0), first + part), by_x);
        by_y = fma(plane_by_y, weight, by_y);
        by_z = fma(plane_by_z, weight, by_z);
    }
    return force(conversion, atom.w, by_x, by_y, by_z);
}
#endif

DEVICE void collect(Place here, GLOBAL const int* atom_slots, GLOBAL const int* slot_atoms, int atoms, int slots,
                    GLOBAL Fixed* sorted_forces, ADD_ONLY Fixed* forces
#if ORDER
                    , stencil_given spline, force_given conversion, GLOBAL const float4* sorted, int size_x, int size_y,
                    int size_z, GLOBAL const float* potential
#endif
#if TAKEN
                    , PRIVATE const int* taken
#endif
) {
    int part = here.in_group % PARTS, own_atoms[OWN_ATOMS], own_slots[OWN_ATOMS];
    float4 totals[OWN_ATOMS], nothing = make_float4(0.0f, 0.0f, 0.0f, 0.0f);

    // All loads come before any store, so that those of several atoms overlap.
    UNROLL
    for (int k = 0; k < OWN_ATOMS; k++) {
#if TAKEN
        int atom = taken[k], slot = atom_slots[max(atom, 0)];
#else
        int slot = thread_of(here) / PARTS, atom = slot < slots ? slot_atoms[slot] : EMPTY;
#endif
        own_atoms[k] = atom, own_slots[k] = slot;
    }
#if ORDER
    float4 positions[OWN_ATOMS];
    UNROLL
    for (int k = 0; k < OWN_ATOMS; k++) positions[k] = own_atoms[k] != EMPTY ? sorted[own_slots[k]] : nothing;
#endif
    UNROLL
    for (int k = 0; k < OWN_ATOMS; k++) {
        totals[k] = own_atoms[k] != EMPTY && part == 0 ? load_accumulated(sorted_forces, slots, own_slots[k]) : nothing;
    }
#if ORDER
    UNROLL
    for (int k = 0; k < OWN_ATOMS; k++) {
        force_results more = gather(spline, conversion, positions[k], part, size_x, size_y, size_z, potential);
        totals[k].x += more.value[0], totals[k].y += more.value[1], totals[k].z += more.value[2];
    }
#endif
#if SHUFFLES
    UNROLL
    for (int k = 0; k < OWN_ATOMS; k++) {
        UNROLL
        for (int step = 1; step < PARTS; step *= 2) {
            float x = totals[k].x, y = totals[k].y, z = totals[k].z;
            totals[k].x += shuffle_from(x, lane_of(here) ^ step);
            totals[k].y += shuffle_from(y, lane_of(here) ^ step);
            totals[k].z += shuffle_from(z, lane_of(here) ^ step);
        }
    }
#endif
    UNROLL
    for (int k = 0; k < OWN_ATOMS; k++) {
        if (own_atoms[k] == EMPTY || part >= ADDING_PARTS) continue;
        if (part == 0) clear_accumulated(sorted_forces, slots, own_slots[k]);
        accumulate(forces, atoms, own_atoms[k], totals[k].x, totals[k].y, totals[k].z);
    }
}
