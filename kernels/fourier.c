// One pass of the built-in FFT: a group transforms LINES lines of FIRST * SECOND points along one axis.
// A thread does a whole butterfly in registers, so a transform takes one exchange through shared memory.
// The spectrum is [kz][ky][kx], with kx up to the Nyquist frequency.
//
// FORWARD and BACKWARD say which transforms are done. With both, the spectrum is multiplied by `influence` in between.
// With REAL, the axis is x: the forward pass takes and clears the fixed-point charges, the backward one fills `grid`.
#include "fourier.h"

#define POINTS (FIRST * SECOND)
#define PITCH (LINES | 1)  // odd, against bank conflicts

#define USES_SHARED
typedef struct {
    float2 between[POINTS * PITCH];
} Shared;

DEVICE void fourier(Place here, LOCAL Shared* shared, short_transform_given short_given, long_transform_given long_given,
                    GLOBAL const float* twiddle_parts, int lines, int stride, int block_stride,
                    GLOBAL float* spectrum_parts, GLOBAL int* charges, float charge_per_unit, GLOBAL float* grid,
                    GLOBAL const float* influence, GLOBAL float* power) {
    // Neighbouring threads take neighbouring words: along a line for x, across lines for y and z.
    int own_line = REAL ? here.in_group / SECOND : here.in_group % LINES;
    int rank = REAL ? here.in_group % SECOND : here.in_group / LINES, line = here.group * LINES + own_line;
    int start = line / stride * block_stride + line % stride;
    bool does_short = line < lines, does_long = line < lines && rank < FIRST;
    GLOBAL float2* spectrum = (GLOBAL float2*)spectrum_parts + start;
    LOCAL float2* between = shared->between + own_line;
    float parts[2 * SECOND];
    float2 twiddles[FIRST];  // the same in both directions
    UNROLL
    for (int k = 0; k < FIRST; k++) twiddles[k] = ((GLOBAL const float2*)twiddle_parts)[rank * FIRST + k];

#if FORWARD
    if (does_short) {
        UNROLL
        for (int k = 0; k < FIRST; k++) {
            int point = k * SECOND + rank;
#if REAL
            float2 value = make_float2((float)charges[line * POINTS + point] * charge_per_unit, 0.0f);
            charges[line * POINTS + point] = 0;
#else
            float2 value = spectrum[point * stride];
#endif
            parts[2 * k] = value.x, parts[2 * k + 1] = value.y;
        }
        short_transform_results waves = short_transform_of(short_given, parts);
        UNROLL
        for (int k = 0; k < FIRST; k++) {
            float2 wave = make_float2(waves.value[2 * k], waves.value[2 * k + 1]);
            between[(k * SECOND + rank) * PITCH] = product(wave, twiddles[k]);
        }
    }
    sync_group();
#endif

    if (does_long) {
#if FORWARD
        UNROLL
        for (int k = 0; k < SECOND; k++) {
            float2 value = between[(rank * SECOND + k) * PITCH];
            parts[2 * k] = value.x, parts[2 * k + 1] = value.y;
        }
        long_transform_results waves = long_transform_of(long_given, parts);
#endif
        UNROLL
        for (int k = 0; k < SECOND; k++) {
            int frequency = rank + k * FIRST;
            bool mirrored = REAL && 2 * frequency > POINTS;
#if FORWARD
            float2 wave = make_float2(waves.value[2 * k], waves.value[2 * k + 1]);
#else
            float2 wave = spectrum[(mirrored ? POINTS - frequency : frequency) * stride];
#endif
#if BACKWARD
            int at = start + frequency * stride;
            if (WITH_POWER) power[at] = fma(wave.x, wave.x, wave.y * wave.y);
            float factor = FORWARD ? influence[at] : 1.0f;
            parts[2 * k] = (mirrored ? -wave.y : wave.y) * factor, parts[2 * k + 1] = wave.x * factor;
#else
            if (!mirrored) spectrum[frequency * stride] = wave;
#endif
        }
#if BACKWARD
        long_transform_results back = long_transform_of(long_given, parts);
        UNROLL
        for (int k = 0; k < SECOND; k++)
            between[(rank * SECOND + k) * PITCH] = make_float2(back.value[2 * k], back.value[2 * k + 1]);
#endif
    }

#if BACKWARD
    sync_group();
    if (does_short) {
        UNROLL
        for (int k = 0; k < FIRST; k++) {
            float2 value = product(between[(k * SECOND + rank) * PITCH], twiddles[k]);
            parts[2 * k] = value.x, parts[2 * k + 1] = value.y;
        }
        short_transform_results back = short_transform_of(short_given, parts);
        UNROLL
        for (int k = 0; k < FIRST; k++) {
            float2 value = swapped(make_float2(back.value[2 * k], back.value[2 * k + 1]));
#if REAL
            grid[line * POINTS + k * SECOND + rank] = value.x;
#else
            spectrum[(k * SECOND + rank) * stride] = value;
#endif
        }
    }
#endif
}
