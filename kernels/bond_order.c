// Bond-order forces, a thread to an atom, with no shuffle or barrier. mdlite/backends/bond_order.py describes the
// lists and the formulas. An atom's candidates lie `atoms` apart. Nothing is summed if `energy_slot` is negative.

// The number of the atom's candidates, or one more than there is room for. Cells may share slots.
DEVICE int list_candidates(first_slot_given cells, gap_given reach, float skin, int atoms, int slots,
                           GLOBAL const int* claims, GLOBAL const int* slot_atoms, int atom, GLOBAL int* found) {
    int count = 0;
    for (int cell = 0; cell < NEARBY_CELLS; cell++) {
        int slot = (int)first_slot(cells, (float)atom, (float)cell).value[0];
        for (; claims[slot] != 0; slot = (slot + 1) % slots) {
            int other = slot_atoms[slot], place = 0;
            if (!(gap(reach, (float)atom, (float)other).value[0] < skin)) continue;
            while (place < count && found[place * atoms] < other) place++;
            if (place < count && found[place * atoms] == other) continue;
            if (count == MOST_CANDIDATES) return count + 1;
            for (int later = count++; later > place; later--) found[later * atoms] = found[(later - 1) * atoms];
            found[place * atoms] = other;
        }
    }
    return count;
}

DEVICE crowding_results crowding_between(crowding_given given, arm_results j, arm_results k) {
    return crowding(given, j.value[0], j.value[1], j.value[2], j.value[3], j.value[4], k.value[0], k.value[1],
                    k.value[2], k.value[3], k.value[4]);
}

DEVICE void bond_order(Place here, first_slot_given cells, gap_given reach, arm_given geometry, crowding_given angular,
                       bond_given radial, float skin, int atoms, int slots, GLOBAL int* stale, GLOBAL const int* claims,
                       GLOBAL const int* slot_atoms, GLOBAL int* candidates, GLOBAL int* counts, GLOBAL Fixed* forces,
                       GLOBAL Fixed* sums, int energy_slot) {
    int atom = thread_of(here);
    if (atom >= atoms) return;
    if (atom == 0) stale[0] = 0;
    if (stale[1] != 0)
        counts[atom] = list_candidates(cells, reach, skin, atoms, slots, claims, slot_atoms, atom, candidates + atom);
    int listed = counts[atom], count = 0, bonded[MOST_CANDIDATES];
    if (listed > MOST_CANDIDATES) {
        accumulate(forces, atoms, atom, NOT_A_NUMBER, 0.0f, 0.0f);
        return;
    }

    arm_results arms[MOST_CANDIDATES];
    float slopes[MOST_CANDIDATES][3], energy = 0.0f;
    for (int place = 0; place < listed; place++) {
        int other = candidates[place * atoms + atom];
        if (!(gap(reach, (float)atom, (float)other).value[0] < 0.0f)) continue;
        arms[count] = arm(geometry, (float)atom, (float)other);
        slopes[count][0] = slopes[count][1] = slopes[count][2] = 0.0f;
        bonded[count++] = other;
    }
    for (int j = 0; j < count; j++) {
        arm_results own = arms[j];
        float zeta = 0.0f;
        for (int k = 0; k < count; k++)
            if (k != j) zeta += crowding_between(angular, own, arms[k]).value[0];
        bond_results results = bond(radial, own.value[0], own.value[1], own.value[2], own.value[3], own.value[4], zeta);
        energy += results.value[0];
        for (int axis = 0; axis < 3; axis++) slopes[j][axis] += results.value[1 + axis];
        for (int k = 0; k < count; k++) {
            if (k == j) continue;
            crowding_results share = crowding_between(angular, own, arms[k]);
            for (int axis = 0; axis < 3; axis++) {
                slopes[j][axis] = fma(results.value[4], share.value[1 + axis], slopes[j][axis]);
                slopes[k][axis] = fma(results.value[4], share.value[4 + axis], slopes[k][axis]);
            }
        }
    }

    float x = 0.0f, y = 0.0f, z = 0.0f, virial[6] = {0.0f};  // as the first slots of `sums`
    for (int j = 0; j < count; j++) {
        float dx = arms[j].value[0], dy = arms[j].value[1], dz = arms[j].value[2];
        float fx = -slopes[j][0], fy = -slopes[j][1], fz = -slopes[j][2];
        accumulate(forces, atoms, bonded[j], fx, fy, fz);
        x -= fx, y -= fy, z -= fz;
        virial[0] += dx * fx, virial[1] += dy * fy, virial[2] += dz * fz;
        virial[3] += dx * fy, virial[4] += dx * fz, virial[5] += dy * fz;
    }
    accumulate(forces, atoms, atom, x, y, z);
    if (energy_slot < 0) return;
    for (int slot = 0; slot < 6; slot++) add_fixed(sums + 2 * slot, sums + 2 * slot + 1, virial[slot]);
    add_fixed(sums + 2 * energy_slot, sums + 2 * energy_slot + 1, energy);
}
