// A thread's place in its grid, and the ways in which threads wait for each other.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// Addresses are plain numbers, so that every access is one of the named instructions in this folder.
using GlobalAddress = u64;
using SharedAddress = u32;  // in this block's shared memory
using ClusterAddress = u32; // in that of any block of the cluster

#define INLINE __device__ __forceinline__

// Starts the definition of a kernel whose one parameter is called `arguments`. `blocks_per_sm` caps its registers.
#define KERNEL(name, Arguments, threads, blocks_per_sm)                                                                \
    extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)                                               \
        name(const __grid_constant__ Arguments arguments)

constexpr int WARP_THREADS = 32;

INLINE int thread_index() {
    return threadIdx.x;
}
INLINE int block_index() {
    return blockIdx.x;
}
INLINE int block_count() {
    return gridDim.x;
}

// The start of the block's dynamic shared memory, aligned to 1024 bytes.
INLINE SharedAddress shared_base() {
    extern __shared__ __align__(1024) u8 shared_memory[];
    return static_cast<SharedAddress>(__cvta_generic_to_shared(shared_memory));
}

INLINE void sync_warp() {
    __syncwarp();
}
INLINE void sync_block() {
    __syncthreads();
}

// A barrier, numbered 1 to 15, among `threads` threads in whole warps.
INLINE void sync_group(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Likewise, and tells whether `flag` was set in any of them.
INLINE bool sync_group_any(int barrier, int threads, bool flag) {
    u32 any;
    asm volatile("{ .reg .pred flag, any; setp.ne.u32 flag, %3, 0; bar.red.or.pred any, %1, %2, flag;"
                 "selp.u32 %0, 1, 0, any; }"
                 : "=r"(any)
                 : "r"(barrier), "r"(threads), "r"(u32{flag})
                 : "memory");
    return any;
}

// These five take the whole warp.
INLINE int shuffle_from(int value, int lane) {
    return __shfl_sync(~0u, value, lane);
}
INLINE double shuffle_xor(double value, int lane_mask) {
    return __shfl_xor_sync(~0u, value, lane_mask);
}
INLINE u32 greatest_in_warp(u32 value) {
    return __reduce_max_sync(~0u, value);
}
INLINE u32 sum_in_warp(u32 value) {
    return __reduce_add_sync(~0u, value);
}

// True in one lane, always the same. Unlike a test of the lane, it lets the compiler keep using uniform registers.
INLINE bool elect_one() {
    u32 elected;
    asm volatile("{ .reg .pred elected; elect.sync _|elected, 0xffffffff; selp.u32 %0, 1, 0, elected; }"
                 : "=r"(elected));
    return elected;
}

// Programmatic dependent launch (PDL). A kernel may start while the stream's previous one still runs, and must wait for
// it before its first global access. Both do nothing in an ordinary launch.
INLINE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The next kernel may start once a thread of every block has said so.
INLINE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Move registers between the warpgroups of a block. Every warp of a warpgroup makes the same call.
template <int REGISTERS>
INLINE void shrink_registers_to() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS>
INLINE void grow_registers_to() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}
