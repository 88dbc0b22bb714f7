// HIP, compiled with -ffp-contract=off.
#include "preludes/cuda_and_hip.h"

#define DEVICE static __device__ inline __attribute__((always_inline))
#define OVERLOADED

#include "preludes/amd.h"
