// Short-range forces of a small system, with no list or shuffle: `splits` threads share an atom, and each takes
// blocks of BLOCK others, whose pairs overlap. Every pair is computed from both its ends.

DEVICE void direct_pairs(Place here, full_given all_terms, nearest_image_given periodic, GLOBAL const float4* positions,
                         GLOBAL const float* lennard_jones, GLOBAL const int* exclusion_bits, int atoms, int splits,
                         ADD_ONLY Fixed* forces
#if SUMMED
                         , ADD_ONLY Fixed* sums
#endif
) {
    int atom = thread_of(here) % atoms, split = thread_of(here) / atoms;
    GLOBAL const float2* numbers = (GLOBAL const float2*)lennard_jones;
    float4 own = positions[atom];
    float2 mine = numbers[atom];
    float x = 0.0f, y = 0.0f, z = 0.0f, totals[8] = {0.0f};  // as the first slots of `sums`
    for (int first = split < splits ? split * BLOCK : atoms; first < atoms; first += splits * BLOCK) {
        int excluded = exclusion_bits[first / 32 * atoms + atom] >> first % 32;
        UNROLL
        for (int k = 0; k < BLOCK; k++) {
            int index = min(first + k, atoms - 1);
            float4 other = positions[index];
            float2 theirs = numbers[index];
            nearest_image_results apart = nearest_image(periodic, own.x - other.x, own.y - other.y, own.z - other.z);
            float dx = apart.value[0], dy = apart.value[1], dz = apart.value[2];
            full_results results = full(all_terms, fma(dx, dx, fma(dy, dy, dz * dz)), (excluded >> k & 1) == 0,
                                        own.w * other.w, mine.x, mine.y, theirs.x, theirs.y);
            bool counts = first + k < atoms && index != atom;
            float scale = counts ? results.value[0] : 0.0f, fx = scale * dx, fy = scale * dy, fz = scale * dz;
            x += fx, y += fy, z += fz;
            totals[0] += dx * fx, totals[1] += dy * fy, totals[2] += dz * fz;
            totals[3] += dx * fy, totals[4] += dx * fz, totals[5] += dy * fz;
            totals[COULOMB_SLOT] += counts ? results.value[1] : 0.0f;
            totals[LENNARD_JONES_SLOT] += counts ? results.value[2] : 0.0f;
        }
    }
    accumulate(forces, atoms, atom, x, y, z);
#if SUMMED
    UNROLL
    for (int slot = 0; slot < SUMMED; slot++) add_group_to_sum(here, sums, slot, 0.5f * totals[slot]);
#endif
}
