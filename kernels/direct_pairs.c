// Short-range forces of a small system, with no list, shuffle or barrier: `splits` threads share an atom, and each
// takes some of all the others. Every pair is computed from both its ends.

DEVICE void direct_pairs(Place here, full_given all_terms, nearest_image_given periodic, GLOBAL const float4* positions,
                         GLOBAL const float* lennard_jones, GLOBAL const int* exclusion_bits, int atoms, int splits,
                         ADD_ONLY Fixed* forces, ADD_ONLY Fixed* sums) {
    int atom = thread_of(here) % atoms, split = thread_of(here) / atoms;
    float4 own = positions[atom];
    float a = lennard_jones[2 * atom], b = lennard_jones[2 * atom + 1], x = 0.0f, y = 0.0f, z = 0.0f;
    float totals[8] = {0.0f};  // as the first slots of `sums`
    for (int index = split < splits ? split : atoms; index < atoms; index += splits) {
        float4 other = positions[index];
        nearest_image_results apart = nearest_image(periodic, own.x - other.x, own.y - other.y, own.z - other.z);
        float dx = apart.value[0], dy = apart.value[1], dz = apart.value[2];
        bool included = (exclusion_bits[index / 32 * atoms + atom] >> index % 32 & 1) == 0;
        full_results results = full(all_terms, fma(dx, dx, fma(dy, dy, dz * dz)), included, own.w * other.w, a, b,
                                    lennard_jones[2 * index], lennard_jones[2 * index + 1]);
        if (index == atom) continue;
        float fx = results.value[0] * dx, fy = results.value[0] * dy, fz = results.value[0] * dz;
        x += fx, y += fy, z += fz;
        totals[0] += dx * fx, totals[1] += dy * fy, totals[2] += dz * fz;
        totals[3] += dx * fy, totals[4] += dx * fz, totals[5] += dy * fz;
        totals[COULOMB_SLOT] += results.value[1], totals[LENNARD_JONES_SLOT] += results.value[2];
    }
    accumulate(forces, atoms, atom, x, y, z);
    UNROLL
    for (int slot = 0; slot < SUMMED; slot++) add_group_to_sum(here, sums, slot, 0.5f * totals[slot]);
}
