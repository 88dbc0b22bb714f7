// Sorting, step 1: find each atom's cell, and its order of arrival there. A column has cells_x + 1 counts.
#include "neighbours.h"

DEVICE void count_cells(Place here, GLOBAL const float4* positions, GLOBAL const float4* box, int atoms, int cells_x,
                        int cells_y, int cells_z, GLOBAL int* cell_counts, GLOBAL int* atom_cells, GLOBAL int* arrivals) {
    int atom = thread_of(here);
    if (atom >= atoms) return;
    float4 position = positions[atom];
    int column = cell_at(position.z, (float)cells_z / box[2].z, cells_z) * cells_y +
                 cell_at(position.y, (float)cells_y / box[1].y, cells_y);
    int cell = column * (cells_x + 1) + cell_at(position.x, (float)cells_x / box[0].x, cells_x);
    atom_cells[atom] = cell;
    arrivals[atom] = add_int(cell_counts + cell, 1);
}
