// CUDA, compiled with --fmad=false.
#include "preludes/cuda_and_hip.h"

#define DEVICE static __device__ __forceinline__

#define sync_lanes() __syncwarp()
#define shuffle_from(value, lane) __shfl_sync(0xffffffffu, value, lane)
#define lanes_where(condition) ((LaneBits)__ballot_sync(0xffffffffu, condition))
#define count_bits(bits) __popc((uint)(bits))

// CUDA promises 2 ulp for __fdividef and rsqrtf.
#define fast_divide(a, b) __fdividef(a, b)
#define fast_sqrt(x) ((x) * rsqrtf(fmaxf(x, 1e-30f)))
