// If the neighbour lists are stale, list each atom's candidates in order, `pitch` apart. Cells may share slots.

DEVICE void list_neighbours(Place here, first_slot_given cells, gap_given reach, float skin, int atoms, int pitch,
                            int capacity, int slots, GLOBAL int* stale, GLOBAL const int* claims,
                            GLOBAL const int* slot_atoms, GLOBAL float* candidates, GLOBAL int* counts) {
    int atom = thread_of(here), count = 0;
    if (atom == 0) stale[0] = 0;
    if (atom >= atoms || stale[1] == 0) return;
    GLOBAL float* found = candidates + atom;
    for (int cell = 0; cell < NEARBY_CELLS; cell++) {
        int slot = (int)first_slot(cells, (float)atom, (float)cell).value[0];
        for (; claims[slot] != 0 && count <= capacity; slot = (slot + 1) % slots) {
            float other = (float)slot_atoms[slot];
            if (!(gap(reach, (float)atom, other).value[0] < skin)) continue;
            int place = 0;
            while (place < count && found[place * pitch] < other) place++;
            if ((place < count && found[place * pitch] == other) || ++count > capacity) continue;
            for (int later = count - 1; later > place; later--) found[later * pitch] = found[(later - 1) * pitch];
            found[place * pitch] = other;
        }
    }
    counts[atom] = count;
}
