// The two passes over an atom's neighbours that mdlite/backends/neighbour_list.py describes, a thread to an atom.

#define EACH(n, floats) UNROLL for (int n = 0; n < (int)(sizeof(floats) / sizeof(float)); n++)

// Leaves row j in `inputs`, followed by the sums over k.
#define SUM_OVER_K(triplet_results, triplet_of, given)      \
    float inputs[2 * WIDTH], sums[WIDTH] = {0.0f};          \
    EACH(n, sums) inputs[n] = rows[j][n];                   \
    for (int k = 0; k < count; k++) {                       \
        if (k == j) continue;                               \
        EACH(n, sums) inputs[WIDTH + n] = rows[k][n];       \
        triplet_results terms = triplet_of(given, inputs);  \
        EACH(n, terms) sums[n] += terms.value[n];           \
    }                                                       \
    EACH(n, sums) inputs[WIDTH + n] = sums[n]

DEVICE void visit_neighbours(Place here, gap_given reach, first_row_given geometry, forward_triplet_given forward_k,
                             forward_pair_given forward_j, backward_triplet_given backward_k,
                             backward_pair_given backward_j, int atoms, int pitch, GLOBAL const float* candidates,
                             GLOBAL const int* counts, GLOBAL float* totals, ADD_ONLY Fixed* forces,
                             GLOBAL int* flags) {
    int atom = thread_of(here);
    if (atom >= atoms) return;
    int listed = counts[atom], count = 0, neighbours[CAPACITY];
    if (listed > CAPACITY) {
        set_flag(flags + LIST_OVERFLOW);
        accumulate(forces, atoms, atom, NOT_A_NUMBER, 0.0f, 0.0f);
        return;
    }

    float rows[CAPACITY][WIDTH];
    for (int place = 0; place < listed; place++) {
        float other = candidates[place * pitch + atom];
        if (!(gap(reach, (float)atom, other).value[0] < 0.0f)) continue;
        first_row_results row = first_row(geometry, (float)atom, other);
        EACH(n, row) rows[count][n] = row.value[n];
        neighbours[count++] = (int)other;
    }
    for (int j = 0; j < count; j++) {
        SUM_OVER_K(forward_triplet_results, forward_triplet_of, forward_k);
        forward_pair_results row = forward_pair_of(forward_j, inputs);
        EACH(n, row) rows[j][n] = row.value[n];
    }
    backward_pair_results total = {{0.0f}};
    for (int j = 0; j < count; j++) {
        SUM_OVER_K(backward_triplet_results, backward_triplet_of, backward_k);
        backward_pair_results outputs = backward_pair_of(backward_j, inputs);
        accumulate(forces, atoms, neighbours[j], outputs.value[0], outputs.value[1], outputs.value[2]);
        EACH(n, total) total.value[n] += outputs.value[n];
    }
    accumulate(forces, atoms, atom, -total.value[0], -total.value[1], -total.value[2]);
    EACH(n, total) totals[n * pitch + atom] = total.value[n];
}
