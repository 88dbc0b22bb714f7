// What AMD's compiler offers across a wavefront, in HIP and OpenCL alike. LANES is 32 on RDNA, and otherwise 64.
#if defined(__AMDGCN_WAVEFRONT_SIZE) && __AMDGCN_WAVEFRONT_SIZE != LANES
#error "the compiler's wavefront is not as wide as the device's"
#endif

// The lanes run in lock step, so this only keeps the compiler from moving loads and stores across it.
#define sync_lanes() \
    (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"), __builtin_amdgcn_wave_barrier(), \
     __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"))

#define shuffle_word(word, lane) __builtin_amdgcn_ds_bpermute(4 * (lane), word)  // it takes an address in bytes
DEVICE OVERLOADED int shuffle_from(int value, int lane) { return shuffle_word(value, lane); }
DEVICE OVERLOADED uint shuffle_from(uint value, int lane) { return (uint)shuffle_word((int)value, lane); }
DEVICE OVERLOADED float shuffle_from(float value, int lane) { return bits_float(shuffle_word(float_bits(value), lane)); }

#if LANES == 32 && __has_builtin(__builtin_amdgcn_ballot_w32)
#define lanes_where(condition) ((LaneBits)__builtin_amdgcn_ballot_w32(condition))
#elif LANES == 64 && __has_builtin(__builtin_amdgcn_ballot_w64)
#define lanes_where(condition) ((LaneBits)__builtin_amdgcn_ballot_w64(condition))
#else  // before clang 16; 33 is LLVM's "not equal"
#define lanes_where(condition) ((LaneBits)__builtin_amdgcn_uicmp(condition, 0, 33) & (~(LaneBits)0 >> (64 - LANES)))
#endif
#define count_bits(bits) (LANES == 64 ? __builtin_popcountl(bits) : __builtin_popcount((uint)(bits)))

// AMD's instruction sets promise 1 ulp for both.
#define fast_divide(a, b) ((a) * __builtin_amdgcn_rcpf(b))
#define fast_sqrt(x) __builtin_amdgcn_sqrtf(x)
