// The built-in FFT along x and y at once: a group transforms one plane of the grid in its shared memory.
// FORWARD, it takes and clears the fixed-point charges and fills the spectrum; otherwise it fills `grid` from that.
//
// As in fourier.c, a line of FIRST * SECOND points takes a short and a long butterfly, with twiddle factors between.
// Along x, two real rows are transformed as the real and imaginary parts of one complex row.
#include "fourier.h"

#define SIZE_X (FIRST_X * SECOND_X)
#define SIZE_Y (FIRST_Y * SECOND_Y)
#define PAIRS ((SIZE_Y + 1) / 2)     // of rows
#define COLUMNS (SIZE_X / 2 + 1)     // of the spectrum
#define PAIR_PITCH (SIZE_X | 1)      // odd, against bank conflicts
#define COLUMN_PITCH (COLUMNS | 1)

#define USES_SHARED
typedef struct {
    float2 pairs[PAIRS * PAIR_PITCH];       // for the transform along x
    float2 columns[SIZE_Y * COLUMN_PITCH];  // for that along y
} Shared;

// The group's threads share the values of `task` below `count`.
#define FOR_EACH_TASK(count)                                                                          \
    UNROLL for (int first = 0, task = here.in_group; first < (count); first += GROUP_SIZE, task += GROUP_SIZE) \
        if (task < (count))

// One butterfly in registers. `input` is its point k, and the statement `output` stores its result k, `wave`.
#define BUTTERFLY(formula, given, length, input, output)                          \
    {                                                                             \
        float parts[2 * (length)];                                                \
        UNROLL for (int k = 0; k < (length); k++) {                               \
            float2 point = input;                                                 \
            parts[2 * k] = point.x, parts[2 * k + 1] = point.y;                   \
        }                                                                         \
        formula##_results waves = formula##_of(given, parts);                     \
        UNROLL for (int k = 0; k < (length); k++) {                               \
            float2 wave = make_float2(waves.value[2 * k], waves.value[2 * k + 1]); \
            output;                                                               \
        }                                                                         \
    }

DEVICE float2 load_rows(GLOBAL const int* plane, int pair, int x, float scale) {
    int odd = 2 * pair + 1 < SIZE_Y ? plane[(2 * pair + 1) * SIZE_X + x] : 0;
    return make_float2((float)plane[2 * pair * SIZE_X + x] * scale, (float)odd * scale);
}

DEVICE void store_rows(GLOBAL float* plane, int pair, int x, float2 value) {
    plane[2 * pair * SIZE_X + x] = value.x;
    if (2 * pair + 1 < SIZE_Y) plane[(2 * pair + 1) * SIZE_X + x] = value.y;
}

// Where the long butterfly leaves a frequency along x.
DEVICE int place_of(int frequency) { return frequency % FIRST_X * SECOND_X + frequency / FIRST_X; }

// Twice row y's wave, from its pair's Z = A + iB: 2 A(k) = Z(k) + conj Z(-k), and 2i B(k) = Z(k) - conj Z(-k).
DEVICE float2 separated(LOCAL const float2* pairs, int y, int column) {
    LOCAL const float2* pair = pairs + y / 2 * PAIR_PITCH;
    float2 own = pair[place_of(column)], mirror = pair[place_of((SIZE_X - column) % SIZE_X)];
    return y % 2 == 0 ? make_float2(own.x + mirror.x, own.y - mirror.y) : make_float2(own.y + mirror.y, mirror.x - own.x);
}

// A pair's Z = A + iB at any frequency, where A(-k) = conj A(k).
DEVICE float2 combined(LOCAL const float2* columns, int pair, int frequency) {
    bool mirrored = frequency >= COLUMNS;
    LOCAL const float2* at = columns + 2 * pair * COLUMN_PITCH + (mirrored ? SIZE_X - frequency : frequency);
    float2 a = at[0], b = 2 * pair + 1 < SIZE_Y ? at[COLUMN_PITCH] : make_float2(0.0f, 0.0f);
    return mirrored ? make_float2(a.x + b.y, b.x - a.y) : make_float2(a.x - b.y, b.x + a.y);
}

DEVICE void fourier_planes(Place here, LOCAL Shared* shared, short_x_given for_short_x, long_x_given for_long_x,
                           short_y_given for_short_y, long_y_given for_long_y, GLOBAL const float* twiddle_parts_x,
                           GLOBAL const float* twiddle_parts_y, GLOBAL float* spectrum_parts, GLOBAL int* charges,
                           float charge_per_unit, GLOBAL float* grid) {
    GLOBAL const float2* twiddles_x = (GLOBAL const float2*)twiddle_parts_x;
    GLOBAL const float2* twiddles_y = (GLOBAL const float2*)twiddle_parts_y;
    GLOBAL float2* spectrum = (GLOBAL float2*)spectrum_parts + here.group * SIZE_Y * COLUMNS;
    LOCAL float2* pairs = shared->pairs;
    LOCAL float2* columns = shared->columns;

#if FORWARD
    GLOBAL int* plane = charges + here.group * SIZE_Y * SIZE_X;
    FOR_EACH_TASK(PAIRS * SECOND_X) {
        int pair = task / SECOND_X, rank = task % SECOND_X;
        BUTTERFLY(short_x, for_short_x, FIRST_X, load_rows(plane, pair, k * SECOND_X + rank, 0.5f * charge_per_unit),
                  pairs[pair * PAIR_PITCH + k * SECOND_X + rank] = product(wave, twiddles_x[rank * FIRST_X + k]))
    }
    sync_group();
    FOR_EACH_TASK(PAIRS * FIRST_X) {
        LOCAL float2* own = pairs + task % PAIRS * PAIR_PITCH + task / PAIRS * SECOND_X;
        BUTTERFLY(long_x, for_long_x, SECOND_X, own[k], own[k] = wave)
    }
    FOR_EACH_TASK(SIZE_X * SIZE_Y) plane[task] = 0;
    sync_group();
    FOR_EACH_TASK(COLUMNS * SECOND_Y) {
        int column = task % COLUMNS, rank = task / COLUMNS;
        BUTTERFLY(short_y, for_short_y, FIRST_Y, separated(pairs, k * SECOND_Y + rank, column),
                  columns[(k * SECOND_Y + rank) * COLUMN_PITCH + column] = product(wave, twiddles_y[rank * FIRST_Y + k]))
    }
    sync_group();
    FOR_EACH_TASK(COLUMNS * FIRST_Y) {
        int column = task % COLUMNS, rank = task / COLUMNS;
        BUTTERFLY(long_y, for_long_y, SECOND_Y, columns[(rank * SECOND_Y + k) * COLUMN_PITCH + column],
                  spectrum[(rank + k * FIRST_Y) * COLUMNS + column] = wave)
    }
#else
    FOR_EACH_TASK(COLUMNS * FIRST_Y) {
        int column = task % COLUMNS, rank = task / COLUMNS;
        BUTTERFLY(long_y, for_long_y, SECOND_Y, swapped(spectrum[(rank + k * FIRST_Y) * COLUMNS + column]),
                  columns[(rank * SECOND_Y + k) * COLUMN_PITCH + column] = product(wave, twiddles_y[k * FIRST_Y + rank]))
    }
    sync_group();
    FOR_EACH_TASK(COLUMNS * SECOND_Y) {
        LOCAL float2* own = columns + task / COLUMNS * COLUMN_PITCH + task % COLUMNS;
        BUTTERFLY(short_y, for_short_y, FIRST_Y, own[k * SECOND_Y * COLUMN_PITCH],
                  own[k * SECOND_Y * COLUMN_PITCH] = swapped(wave))
    }
    sync_group();
    FOR_EACH_TASK(PAIRS * FIRST_X) {
        int pair = task % PAIRS, rank = task / PAIRS;
        BUTTERFLY(long_x, for_long_x, SECOND_X, swapped(combined(columns, pair, rank + k * FIRST_X)),
                  pairs[pair * PAIR_PITCH + rank * SECOND_X + k] = product(wave, twiddles_x[k * FIRST_X + rank]))
    }
    sync_group();
    FOR_EACH_TASK(PAIRS * SECOND_X) {
        int pair = task / SECOND_X, rank = task % SECOND_X;
        BUTTERFLY(short_x, for_short_x, FIRST_X, pairs[pair * PAIR_PITCH + k * SECOND_X + rank],
                  store_rows(grid + here.group * SIZE_Y * SIZE_X, pair, k * SECOND_X + rank, swapped(wave)))
    }
#endif
}
