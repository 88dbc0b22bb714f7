// What every kernel may use: its thread's place, operations across a warp, and fixed-point sums.

#define CLUSTER 16  // atoms; a warp takes one cluster against a neighbouring atom in each lane
#define ADD_ONLY GLOBAL  // marks a buffer that a loop only adds to, atomically, as others may at the same time
#define EXCHANGE_SIZE (SHUFFLES || WARPS > 1 ? 1 : CLUSTER * (LANES + 1))
#define PARTIAL_SUMS (SHUFFLES ? WARPS : LANES)

typedef struct {
    int in_group;
    int group;
    LOCAL float* exchange;  // stands in for shuffles
    LOCAL Fixed* partial_sums;
} Place;

DEVICE int thread_of(Place here) { return here.group * GROUP_SIZE + here.in_group; }
DEVICE int lane_of(Place here) { return here.in_group % LANES; }
DEVICE int warp_in_group(Place here) { return here.in_group / LANES; }
DEVICE int warp_of(Place here) { return here.group * WARPS + warp_in_group(here); }

// A group of one warp always has work. Saying so keeps barriers out of conditions, which PoCL compiles wrongly.
DEVICE bool may_leave(bool idle) { return WARPS > 1 && idle; }

// Every lane of a warp must call these together. Sums have a fixed order.

typedef struct {
    int before;  // over the lower lanes
    int total;
} Count;

#if SHUFFLES

DEVICE Count count_lanes(Place here, bool counted) {
    LaneBits bits = lanes_where(counted);
    Count count = {count_bits(bits & (((LaneBits)1 << lane_of(here)) - 1)), count_bits(bits)};
    return count;
}

DEVICE Count scan_lanes(Place here, int amount) {
    int lane = lane_of(here), running = amount;
    UNROLL
    for (int step = 1; step < LANES; step *= 2) {
        int lower = shuffle_from(running, (lane - step) & (LANES - 1));
        running += lane >= step ? lower : 0;
    }
    Count count = {running - amount, shuffle_from(running, LANES - 1)};
    return count;
}

// Lane k < CLUSTER gets the sum of values[k]. Each round halves the values that a lane still carries.
DEVICE float sum_each(Place here, PRIVATE float* values) {
    int lane = lane_of(here);
    UNROLL
    for (int step = CLUSTER / 2; step > 0; step /= 2) {
        UNROLL
        for (int k = 0; k < CLUSTER / 2; k++) {
            if (k < step) {
                float lower = values[k], upper = values[k + step];
                values[k] = (lane & step ? upper : lower) + shuffle_from(lane & step ? lower : upper, lane ^ step);
            }
        }
    }
    UNROLL
    for (int step = CLUSTER; step < LANES; step *= 2) values[0] += shuffle_from(values[0], lane ^ step);
    return values[0];
}

#else

DEVICE Count scan_lanes(Place here, int amount) {
    here.exchange[lane_of(here)] = (float)amount;  // exact: there are fewer than 2^24 slots
    sync_lanes();
    Count count = {0, 0};
    for (int lane = 0; lane < LANES; lane++) {
        count.before += lane < lane_of(here) ? (int)here.exchange[lane] : 0;
        count.total += (int)here.exchange[lane];
    }
    sync_lanes();
    return count;
}

DEVICE Count count_lanes(Place here, bool counted) { return scan_lanes(here, counted ? 1 : 0); }

DEVICE float sum_each(Place here, PRIVATE float* values) {
    UNROLL
    for (int k = 0; k < CLUSTER; k++) here.exchange[k * (LANES + 1) + lane_of(here)] = values[k];
    sync_lanes();
    float total = 0.0f;
    for (int lane = 0; lane < LANES; lane++) total += here.exchange[lane_of(here) % CLUSTER * (LANES + 1) + lane];
    sync_lanes();
    return total;
}

#endif

// Integer sums do not depend on their order. The conversion would hide NaN and overflow, so each sum has a
// second word that is set if it was given one, and it then reads as NaN.

#define FIXED_SCALE 16777216.0f
#define FIXED_LIMIT 4.0e9f
#define NOT_A_NUMBER bits_float(0x7fc00000)

DEVICE bool fits_fixed(float value) { return fabs(value) < FIXED_LIMIT; }
DEVICE Fixed to_fixed(float value) { return (Fixed)rint(value * FIXED_SCALE); }
DEVICE float from_fixed(Fixed sum, Fixed invalid) {
    return invalid != 0 ? NOT_A_NUMBER : (float)sum * (1.0f / FIXED_SCALE);
}

DEVICE void add_atomically(GLOBAL Fixed* sum, Fixed amount) {
#if WIDE_ATOMICS
    add_wide(sum, amount);
#else
    uint low = (uint)amount, before = add_uint((GLOBAL uint*)sum, low);
    uint high = (uint)(amount >> 32) + (before + low < low ? 1u : 0u);
    if (high != 0u) add_uint((GLOBAL uint*)sum + 1, high);
#endif
}

DEVICE void add_fixed(GLOBAL Fixed* sum, GLOBAL Fixed* invalid, float value) {
    if (!fits_fixed(value)) {
        set_flag((GLOBAL int*)invalid);
    } else if (value != 0.0f) {
        add_atomically(sum, to_fixed(value));
    }
}

// Every thread of a group must call this together. Sums hold the two words of each slot side by side.
// Each thread's value is rounded on its own, so the total does not depend on the size of a group.
DEVICE void add_group_to_sum(Place here, GLOBAL Fixed* sums, int slot, float value) {
#if SHUFFLES || WARPS == 1
    if (!fits_fixed(value)) set_flag((GLOBAL int*)(sums + 2 * slot + 1));
    Fixed amount = to_fixed(fits_fixed(value) ? value : 0.0f);
#if SHUFFLES
    UNROLL
    for (int step = LANES / 2; step > 0; step /= 2) {
        int other = lane_of(here) ^ step;
        int low = shuffle_from((int)amount, other), high = shuffle_from((int)(amount >> 32), other);
        amount += (Fixed)high * ((Fixed)1 << 32) + (Fixed)(uint)low;
    }
    if (lane_of(here) == 0) here.partial_sums[warp_in_group(here)] = amount;
#else
    here.partial_sums[lane_of(here)] = amount;
#endif
    sync_group();
    if (here.in_group == 0) {
        for (int index = 1; index < PARTIAL_SUMS; index++) amount += here.partial_sums[index];
        if (amount != 0) add_atomically(sums + 2 * slot, amount);
    }
    sync_group();
#else  // a batch in one launch, without shuffles: no barrier may lie in its loops
    add_fixed(sums + 2 * slot, sums + 2 * slot + 1, value);
#endif
}

// An accumulator is four planes of `count` words: x, y, z, and whether the vector is invalid.
DEVICE void accumulate(GLOBAL Fixed* planes, int count, int index, float x, float y, float z) {
    if (!(fits_fixed(x) && fits_fixed(y) && fits_fixed(z))) {
        set_flag((GLOBAL int*)(planes + 3 * count + index));
    } else if (x != 0.0f || y != 0.0f || z != 0.0f) {
        add_atomically(planes + index, to_fixed(x));
        add_atomically(planes + count + index, to_fixed(y));
        add_atomically(planes + 2 * count + index, to_fixed(z));
    }
}

DEVICE float4 load_accumulated(GLOBAL const Fixed* planes, int count, int index) {
    Fixed invalid = planes[3 * count + index];
    float x = from_fixed(planes[index], invalid), y = from_fixed(planes[count + index], invalid);
    return make_float4(x, y, from_fixed(planes[2 * count + index], invalid), 0.0f);
}

DEVICE void clear_accumulated(GLOBAL Fixed* planes, int count, int index) {
    UNROLL
    for (int plane = 0; plane < 4; plane++) planes[plane * count + index] = 0;
}
