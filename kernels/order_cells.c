// Sorting, step 5: the order of arrival depends on timing, so an atom's slot is its rank along x within its cell.

DEVICE void order_cells(Place here, GLOBAL const float4* positions, GLOBAL const float* lennard_jones, int atoms,
                        int cells_x, GLOBAL const int* column_starts, GLOBAL const int* cell_starts,
                        GLOBAL const int* atom_cells, GLOBAL const int* unordered, GLOBAL const int* flags,
                        GLOBAL int* atom_slots, GLOBAL int* slot_atoms, GLOBAL float* sorted_lennard_jones) {
    int atom = thread_of(here);
    if (atom >= atoms || flags[NOT_FINITE] != 0) return;  // after a blow-up, all atoms may share one cell
    int cell = atom_cells[atom], column_start = column_starts[cell / (cells_x + 1)];
    int first = column_start + cell_starts[cell], end = column_start + cell_starts[cell + 1], slot = first;
    float x = positions[atom].x;
    for (int index = first; index < end; index++) {
        int other = unordered[index];
        float other_x = positions[other].x;
        slot += other_x < x || (other_x == x && other < atom) ? 1 : 0;
    }
    atom_slots[atom] = slot;
    slot_atoms[slot] = atom;
    sorted_lennard_jones[2 * slot] = lennard_jones[2 * atom];
    sorted_lennard_jones[2 * slot + 1] = lennard_jones[2 * atom + 1];
}
