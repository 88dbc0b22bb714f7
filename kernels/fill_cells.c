// Sorting, step 4: put the atoms into their cells in their order of arrival, and empty all slots.
#include "neighbours.h"

DEVICE void fill_cells(Place here, int atoms, int slots, int cells_x, GLOBAL const int* column_starts,
                       GLOBAL const int* cell_starts, GLOBAL const int* atom_cells, GLOBAL const int* arrivals,
                       GLOBAL int* unordered, GLOBAL int* slot_atoms, GLOBAL Fixed* sorted_forces) {
    int index = thread_of(here);
    if (index < slots) {
        slot_atoms[index] = EMPTY;
        clear_accumulated(sorted_forces, slots, index);  // a blow-up also marks those that `collect` passes over
    }
    if (index >= atoms) return;
    int cell = atom_cells[index];
    unordered[column_starts[cell / (cells_x + 1)] + cell_starts[cell] + arrivals[index]] = index;
}
