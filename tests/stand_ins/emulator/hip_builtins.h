// The part of what hipRTC predefines that the kernels use: most of CUDA's, and AMD's own operations across a wavefront.
#include "cuda_builtins.h"
#undef __syncwarp
#undef __shfl_sync
#undef __ballot_sync

#define __builtin_amdgcn_fence(order, scope) (void)0
#define __builtin_amdgcn_wave_barrier() (void)emulated_exchange(0, __LINE__)
#define __builtin_amdgcn_ds_bpermute(address, word) emulated_shuffle<int>(word, (address) / 4, __LINE__)
#define __builtin_amdgcn_uicmp(a, b, not_equal) emulated_ballot((a) != (b), __LINE__)
#define __builtin_amdgcn_rcpf(x) (1.0f / (x))
#define __builtin_amdgcn_sqrtf(x) sqrt(x)
