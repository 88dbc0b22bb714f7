// Short-range forces. A tile is one cluster against a neighbour in each lane, and `splits` warps share a cluster's tiles.
// Both sides' forces stay in registers, so the inner loop has no shuffle and no atomic. It has no branch either, not
// even for atoms without Lennard-Jones interactions, so that the compiler can overlap the cluster's pairs.
#include "neighbours.h"

#define USES_SHARED
typedef struct {
    float4 atoms[WARPS][CLUSTER];
    float2 lennard_jones[WARPS][CLUSTER];
} Shared;

typedef struct {
    float x[CLUSTER], y[CLUSTER], z[CLUSTER];  // this lane's share of the forces on the cluster
    float virial[6], coulomb, lennard_jones;
} Totals;

// Arms start at the cluster's first atom, which keeps the terms small.
DEVICE void add_virial(PRIVATE Totals* totals, float4 origin, float4 position, float x, float y, float z) {
    float arm_x = position.x - origin.x, arm_y = position.y - origin.y, arm_z = position.z - origin.z;
    totals->virial[0] = fma(arm_x, x, totals->virial[0]);
    totals->virial[1] = fma(arm_y, y, totals->virial[1]);
    totals->virial[2] = fma(arm_z, z, totals->virial[2]);
    totals->virial[3] = fma(arm_x, y, totals->virial[3]);
    totals->virial[4] = fma(arm_x, z, totals->virial[4]);
    totals->virial[5] = fma(arm_y, z, totals->virial[5]);
}

// Returns the force on this lane's neighbour.
DEVICE float4 tile(full_given all_terms, LOCAL const float4* own, LOCAL const float2* own_numbers, float4 other,
                   float2 numbers, int mask, PRIVATE Totals* totals) {
    float4 reaction = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    UNROLL
    for (int place = 0; place < CLUSTER; place++) {
        float4 atom = own[place];
        float2 mine = own_numbers[place];
        float x = atom.x - other.x, y = atom.y - other.y, z = atom.z - other.z, charges = atom.w * other.w;
        float squared = (mask >> (16 + place) & 1) != 0 ? FAR * FAR : square(x, y, z);
        bool included = (mask >> place & 1) == 0;
        full_results results = full(all_terms, squared, included, charges, mine.x, mine.y, numbers.x, numbers.y);
        float scale = results.value[0];
        if (WITH_ENERGIES) totals->coulomb += results.value[1], totals->lennard_jones += results.value[2];
        totals->x[place] = fma(scale, x, totals->x[place]), reaction.x = fma(-scale, x, reaction.x);
        totals->y[place] = fma(scale, y, totals->y[place]), reaction.y = fma(-scale, y, reaction.y);
        totals->z[place] = fma(scale, z, totals->z[place]), reaction.z = fma(-scale, z, reaction.z);
    }
    return reaction;
}

DEVICE void pair_forces(Place here, LOCAL Shared* shared, full_given all_terms, GLOBAL const float4* sorted,
                        GLOBAL const float* sorted_lennard_jones, GLOBAL const float4* box, int clusters, int splits,
                        int capacity, int masked_capacity, GLOBAL const int* pruned_entries,
                        GLOBAL const int* pruned_counts, GLOBAL const int* masks, GLOBAL const int* masked_counts,
                        GLOBAL Fixed* sorted_forces, GLOBAL Fixed* sums) {
    int cluster = min(warp_of(here) / splits, clusters - 1), lane = lane_of(here), first = warp_of(here) % splits * LANES;
    int count = warp_of(here) < clusters * splits ? pruned_counts[cluster] : 0;
    if (may_leave(!WITH_VIRIAL && first >= count)) return;  // the sums need the whole group
    int masked = masked_counts[cluster], slots = clusters * CLUSTER;
    GLOBAL const float2* numbers = (GLOBAL const float2*)sorted_lennard_jones;
    LOCAL float4* own = shared->atoms[warp_in_group(here)];
    LOCAL float2* own_numbers = shared->lennard_jones[warp_in_group(here)];
    if (lane < CLUSTER) {
        own[lane] = sorted[cluster * CLUSTER + lane];
        own_numbers[lane] = numbers[cluster * CLUSTER + lane];
    }
    sync_lanes();

    Totals totals = {{0.0f}, {0.0f}, {0.0f}, {0.0f}, 0.0f, 0.0f};
    for (; first < count; first += splits * LANES) {
        int index = first + lane, entry = pruned_entries[cluster * capacity + min(index, count - 1)];
        float4 other = entry_position(sorted, box, entry), force;
        if (index >= count) other.x = 2.0f * FAR;
        if (first < masked) {
            int mask = index < masked ? masks[cluster * masked_capacity + index] : 0;
            force = tile(all_terms, own, own_numbers, other, numbers[entry_slot(entry)], mask, &totals);
        } else {
            force = tile(all_terms, own, own_numbers, other, numbers[entry_slot(entry)], 0, &totals);
        }
        accumulate(sorted_forces, slots, entry_slot(entry), force.x, force.y, force.z);
        if (WITH_VIRIAL) add_virial(&totals, own[0], other, force.x, force.y, force.z);
    }

    float x = sum_each(here, totals.x), y = sum_each(here, totals.y), z = sum_each(here, totals.z);
    if (lane < CLUSTER) {
        accumulate(sorted_forces, slots, cluster * CLUSTER + lane, x, y, z);
        if (WITH_VIRIAL) add_virial(&totals, own[0], own[lane], x, y, z);
    }
#if WITH_VIRIAL
    UNROLL
    for (int slot = 0; slot < 6; slot++) add_group_to_sum(here, sums, slot, totals.virial[slot]);
#endif
#if WITH_ENERGIES
    add_group_to_sum(here, sums, COULOMB_SLOT, totals.coulomb);
    add_group_to_sum(here, sums, LENNARD_JONES_SLOT, totals.lennard_jones);
#endif
}
