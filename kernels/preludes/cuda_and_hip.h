// What CUDA and HIP spell alike.
typedef unsigned int uint;
typedef long long Fixed;
typedef unsigned long long LaneBits;

#define GLOBAL
#define LOCAL
#define PRIVATE
#define UNROLL _Pragma("unroll")

// Without the 1, ptxas spills registers in `search` and `fourier` to fit more groups on a multiprocessor.
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, 1)
#define DECLARE_LOCAL __shared__
#define LOCAL_INDEX threadIdx.x
#define GROUP_INDEX blockIdx.x
#define REPLICA_INDEX blockIdx.y

#define sync_group() __syncthreads()
#define float_bits(x) __float_as_int(x)
#define bits_float(x) __int_as_float(x)
#define multiply_high(a, b) __umulhi(a, b)

#define add_int(pointer, amount) atomicAdd(pointer, amount)
#define add_uint(pointer, amount) atomicAdd(pointer, amount)
#define exchange_int(pointer, number) atomicExch(pointer, number)
#define set_flag(pointer) atomicOr(pointer, 1)
#define add_wide(pointer, amount) atomicAdd((unsigned long long*)(pointer), (unsigned long long)(amount))
