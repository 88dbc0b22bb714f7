// If the neighbour lists are stale, note the positions and put each atom in the first free slot from its cell's.

DEVICE void hash_cells(Place here, first_slot_given cells, int atoms, int slots, GLOBAL const float4* positions,
                       GLOBAL const float4* box, GLOBAL float4* listed_positions, GLOBAL float4* listed_box,
                       GLOBAL int* stale, GLOBAL int* claims, GLOBAL int* slot_atoms) {
    int atom = thread_of(here);
    if (atom == 0) stale[1] = stale[0];
    if (atom >= atoms || stale[0] == 0) return;
    for (int row = atom; row < 3; row += atoms) listed_box[row] = box[row];
    listed_positions[atom] = positions[atom];
    int slot = (int)first_slot(cells, (float)atom, (float)OWN_CELL).value[0];
    while (add_int(claims + slot, 1) != 0) slot = (slot + 1) % slots;
    slot_atoms[slot] = atom;
}
