// Copy positions and charges into slot order, so that neighbours lie side by side in memory.
// Later steps of a batch do without this launch: whatever moves an atom also stores it in its slot (see fusion.py).
#include "neighbours.h"

DEVICE void pack(Place here, GLOBAL const float4* positions, GLOBAL const int* atom_slots, GLOBAL const int* slot_atoms,
                 int atoms, int slots, GLOBAL float4* sorted) {
    int index = thread_of(here);
    if (index < atoms) sorted[atom_slots[index]] = positions[index];
    if (index < slots && slot_atoms[index] == EMPTY) sorted[index] = make_float4(FAR, FAR, FAR, 0.0f);
}
