// Move each slot's pair force to its atom; with a mesh (ORDER > 0), add the force from the potential on the grid.
#include "neighbours.h"
#include "mesh.h"

DEVICE void collect(Place here, GLOBAL const int* slot_atoms, int slots, GLOBAL Fixed* sorted_forces, int atoms,
                    ADD_ONLY Fixed* forces
#if ORDER
                    , stencil_given spline, force_given conversion, GLOBAL const float4* sorted, int size_x, int size_y,
                    int size_z, GLOBAL const float* potential
#endif
) {
    int slot = thread_of(here);
    if (slot >= slots) return;
    float4 total = load_accumulated(sorted_forces, slots, slot);
    clear_accumulated(sorted_forces, slots, slot);  // an empty slot's too: a blow-up spoils it
    if (slot_atoms[slot] == EMPTY) return;
#if ORDER
    float4 atom = sorted[slot];
    stencil_results at = stencil(spline, atom.x, atom.y, atom.z);
    float by_x = 0.0f, by_y = 0.0f, by_z = 0.0f;
    UNROLL
    for (int z = 0; z < ORDER; z++) {
        float plane = 0.0f, plane_by_x = 0.0f, plane_by_y = 0.0f;
        UNROLL
        for (int y = 0; y < ORDER; y++) {
            int row = grid_point(at.value[2], z, size_z) * size_y + grid_point(at.value[1], y, size_y);
            float line = 0.0f, line_by_x = 0.0f;
            UNROLL
            for (int x = 0; x < ORDER; x++) {
                float value = potential[row * size_x + grid_point(at.value[0], x, size_x)];
                line = fma(value, at.value[WEIGHT(0, x)], line);
                line_by_x = fma(value, at.value[SLOPE(0, x)], line_by_x);
            }
            plane = fma(line, at.value[WEIGHT(1, y)], plane);
            plane_by_x = fma(line_by_x, at.value[WEIGHT(1, y)], plane_by_x);
            plane_by_y = fma(line, at.value[SLOPE(1, y)], plane_by_y);
        }
        by_x = fma(plane_by_x, at.value[WEIGHT(2, z)], by_x);
        by_y = fma(plane_by_y, at.value[WEIGHT(2, z)], by_y);
        by_z = fma(plane, at.value[SLOPE(2, z)], by_z);
    }
    force_results mesh = force(conversion, atom.w, by_x, by_y, by_z);
    total = make_float4(total.x + mesh.value[0], total.y + mesh.value[1], total.z + mesh.value[2], 0.0f);
#endif
    accumulate(forces, atoms, slot_atoms[slot], total.x, total.y, total.z);
}
