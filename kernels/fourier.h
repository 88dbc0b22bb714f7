// What the FFT's loops share.

// They do not work by warps, so Intel's compiler may take fewer lanes where a long butterfly would spill registers.
#undef LANE_WIDTH
#define LANE_WIDTH

DEVICE float2 product(float2 a, float2 b) { return make_float2(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }

// Swapping the real and imaginary parts before and after a transform inverts it.
DEVICE float2 swapped(float2 a) { return make_float2(a.y, a.x); }
