// A warp lists the atoms near its cluster's bounding box that come after the cluster in the order
// (c shift, z, b shift, y, a shift, slot). Plain neighbours and those with exclusions go to lists of their own.
#include "neighbours.h"

typedef struct {
    float4 low, high;
} Bounds;

// The periodic image of [0, length] that a coordinate lies in, as far as an entry can say.
DEVICE int image_of(float coordinate, float length) { return (int)fmin(fmax(floor(coordinate / length), -4.0f), 3.0f); }

DEVICE float gap(float low, float high, float other_low, float other_high) {
    return fmax(0.0f, fmax(low - other_high, other_low - high));
}

DEVICE Bounds moved(Bounds bounds, float4 vector, int times) {
    float x = vector.x * (float)times, y = vector.y * (float)times, z = vector.z * (float)times;
    Bounds result = {make_float4(bounds.low.x + x, bounds.low.y + y, bounds.low.z + z, 0.0f),
                     make_float4(bounds.high.x + x, bounds.high.y + y, bounds.high.z + z, 0.0f)};
    return result;
}

DEVICE Bounds bounds_of(GLOBAL const float4* cluster) {
    Bounds bounds = {cluster[0], cluster[0]};
    for (int place = 1; place < CLUSTER; place++) {
        float4 at = cluster[cluster[place].x == FAR ? 0 : place], low = bounds.low, high = bounds.high;
        bounds.low = make_float4(fmin(low.x, at.x), fmin(low.y, at.y), fmin(low.z, at.z), 0.0f);
        bounds.high = make_float4(fmax(high.x, at.x), fmax(high.y, at.y), fmax(high.z, at.z), 0.0f);
    }
    return bounds;
}

DEVICE int mask_of(int cluster, int slot, bool unshifted, GLOBAL const int* slot_atoms, GLOBAL const int* atom_slots,
                   GLOBAL const int* exclusion_starts, GLOBAL const int* excluded) {
    uint mask = 0u;
    if (slot / CLUSTER == cluster && unshifted) mask = 0xffff0000u << slot % CLUSTER;
    int atom = slot_atoms[slot];
    for (int index = exclusion_starts[atom]; index < exclusion_starts[atom + 1]; index++) {
        int partner = atom_slots[excluded[index]];
        if (partner / CLUSTER == cluster) mask |= 1u << partner % CLUSTER;
    }
    return (int)mask;
}

DEVICE void search(Place here, GLOBAL const float4* sorted, GLOBAL const float4* box, GLOBAL const float* radii,
                   int cells_x, int cells_y, int cells_z, GLOBAL const int* column_starts, GLOBAL const int* cell_starts,
                   GLOBAL const int* atom_cells, GLOBAL const int* atom_slots, GLOBAL const int* slot_atoms,
                   GLOBAL const int* exclusion_starts, GLOBAL const int* excluded, int clusters, int capacity,
                   int masked_capacity, GLOBAL int* entries, GLOBAL int* counts, GLOBAL int* masked_entries,
                   GLOBAL int* masks, GLOBAL int* masked_counts, GLOBAL int* flags) {
    int cluster = warp_of(here), lane = lane_of(here);
    if (may_leave(cluster >= clusters)) return;
    int first_atom = slot_atoms[cluster * CLUSTER], plain = 0, masked = 0;
    bool wanted = first_atom != EMPTY && flags[NOT_FINITE] == 0;
    int column = wanted ? atom_cells[first_atom] / (cells_x + 1) : 0, own_y = column % cells_y, own_z = column / cells_y;
    float radius = radii[0], scale_x = (float)cells_x / box[0].x;
    float width_y = box[1].y / (float)cells_y, width_z = box[2].z / (float)cells_z;

    // The bounding box moves by minus the shift.
    Bounds own = bounds_of(sorted + cluster * CLUSTER);
    int last_c = wanted ? image_of(own.high.z + radius, box[2].z) : -1;
    for (int c = 0; c <= last_c; c++) {
        Bounds by_c = moved(own, box[2], -c);
        int first_z = c == 0 ? own_z : cell_at(by_c.low.z - radius, 1.0f / width_z, cells_z);
        int depth = cell_at(by_c.high.z + radius, 1.0f / width_z, cells_z) + 1 - first_z;
        int last_b = image_of(by_c.high.y + radius, box[1].y);
        for (int b = image_of(by_c.low.y - radius, box[1].y); b <= last_b; b++) {
            Bounds by_b = moved(by_c, box[1], -b);
            int first_y = cell_at(by_b.low.y - radius, 1.0f / width_y, cells_y);
            int breadth = cell_at(by_b.high.y + radius, 1.0f / width_y, cells_y) + 1 - first_y;
            int first_a = image_of(by_b.low.x - radius, box[0].x);
            int visits = (image_of(by_b.high.x + radius, box[0].x) + 1 - first_a) * depth * breadth;
            for (int visit = 0; visit < visits; visit++) {
                int y = first_y + visit % breadth, z = first_z + visit / breadth % depth;
                int a = first_a + visit / breadth / depth;
                Bounds at = moved(by_b, box[0], -a);
                int order = c != 0 ? c : z != own_z ? z - own_z : b != 0 ? b : y != own_y ? y - own_y : a;
                float gap_y = gap(at.low.y, at.high.y, (float)y * width_y, (float)(y + 1) * width_y);
                float gap_z = gap(at.low.z, at.high.z, (float)z * width_z, (float)(z + 1) * width_z);
                float left = radius * radius - square(0.0f, gap_y, gap_z), reach = sqrt(fmax(left, 0.0f));
                bool near = order >= 0 && gap(at.low.x, at.high.x, 0.0f, box[0].x) < reach;

                GLOBAL const int* starts = cell_starts + (z * cells_y + y) * (cells_x + 1);
                int base = column_starts[z * cells_y + y];
                int first = order == 0 ? cluster * CLUSTER : base + starts[cell_at(at.low.x - reach, scale_x, cells_x)];
                int end = near ? base + starts[cell_at(at.high.x + reach, scale_x, cells_x) + 1] : first;
                for (; first < end; first += LANES) {
                    int slot = min(first + lane, end - 1);
                    float4 other = sorted[slot];
                    float squared = square(gap(at.low.x, at.high.x, other.x, other.x),
                                           gap(at.low.y, at.high.y, other.y, other.y),
                                           gap(at.low.z, at.high.z, other.z, other.z));
                    bool close = first + lane < end && squared < radius * radius;
                    int mask = 0;
                    if (close) mask = mask_of(cluster, slot, order == 0, slot_atoms, atom_slots, exclusion_starts, excluded);
                    Count all = count_lanes(here, close), special = count_lanes(here, mask != 0);
                    int plain_index = plain + all.before - special.before, masked_index = masked + special.before;
                    if (close && mask == 0 && plain_index < capacity)
                        entries[cluster * capacity + plain_index] = make_entry(slot, a, b, c);
                    if (mask != 0 && masked_index < masked_capacity) {
                        masked_entries[cluster * masked_capacity + masked_index] = make_entry(slot, a, b, c);
                        masks[cluster * masked_capacity + masked_index] = mask;
                    }
                    plain += all.total - special.total;
                    masked += special.total;
                }
            }
        }
    }
    if (lane == 0) {
        bool fits = plain + masked <= capacity && masked <= masked_capacity;
        if (!fits) set_flag(flags + LIST_OVERFLOW);
        counts[cluster] = fits ? plain : 0;
        masked_counts[cluster] = fits ? masked : 0;
    }
}
