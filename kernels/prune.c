// A warp makes its cluster's narrow list: the neighbours with exclusions, then the others that are near one of its atoms.
#include "neighbours.h"

#define USES_SHARED
typedef struct {
    float4 atoms[WARPS][CLUSTER];
} Shared;

DEVICE void prune(Place here, LOCAL Shared* shared, GLOBAL const float4* sorted, GLOBAL const float4* box,
                  GLOBAL const float* radii, int clusters, int capacity, int masked_capacity, GLOBAL const int* entries,
                  GLOBAL const int* counts, GLOBAL const int* masked_entries, GLOBAL const int* masked_counts,
                  GLOBAL int* pruned_entries, GLOBAL int* pruned_counts) {
    int cluster = warp_of(here), lane = lane_of(here);
    if (may_leave(cluster >= clusters)) return;
    LOCAL float4* own = shared->atoms[warp_in_group(here)];
    if (lane < CLUSTER) own[lane] = sorted[cluster * CLUSTER + lane];
    int count = counts[cluster], kept = masked_counts[cluster];
    for (int index = lane; index < kept; index += LANES)
        pruned_entries[cluster * capacity + index] = masked_entries[cluster * masked_capacity + index];
    sync_lanes();

    float limit = radii[1] * radii[1];
    for (int first = 0; first < count; first += LANES) {
        int entry = entries[cluster * capacity + min(first + lane, count - 1)];
        float4 other = entry_position(sorted, box, entry);
        float nearest = limit;
        UNROLL
        for (int place = 0; place < CLUSTER; place++)
            nearest = fmin(nearest, square(own[place].x - other.x, own[place].y - other.y, own[place].z - other.z));
        bool close = first + lane < count && nearest < limit;
        Count found = count_lanes(here, close);
        if (close) pruned_entries[cluster * capacity + kept + found.before] = entry;
        kept += found.total;
    }
    if (lane == 0) pruned_counts[cluster] = kept;
}
