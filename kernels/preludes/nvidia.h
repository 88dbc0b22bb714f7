// What NVIDIA's OpenCL offers across a warp. It has no sub-groups, but takes the PTX that CUDA's functions stand for.
DEVICE void sync_lanes(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

DEVICE OVERLOADED int shuffle_from(int value, int lane) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(value) : "r"(lane));
    return value;
}
DEVICE OVERLOADED uint shuffle_from(uint value, int lane) { return (uint)shuffle_from((int)value, lane); }
DEVICE OVERLOADED float shuffle_from(float value, int lane) { return bits_float(shuffle_from(float_bits(value), lane)); }

DEVICE LaneBits lanes_where(bool condition) {
    uint bits = condition ? 1u : 0u;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }" : "+r"(bits));
    return bits;
}
#define count_bits(bits) ((int)popcount((uint)(bits)))

// PTX promises 2 ulp for both.
DEVICE float fast_divide(float a, float b) {
    asm("div.approx.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

DEVICE float fast_sqrt(float x) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
