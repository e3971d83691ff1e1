// A GPU on the host: global memory, and launches of kernels that were compiled against ../ptx. Not thread-safe.
#pragma once

#include <ptx/thread.cuh>

#include <cstddef>
#include <string>

namespace simulator {

constexpr u8 GARBAGE = 0xff; // what unwritten memory holds: a NaN in every floating-point type

// Addresses mean nothing to the host, are aligned to 256 bytes and no more, and are never used again.
GlobalAddress allocate(size_t bytes);
void release(GlobalAddress address);

// The start of the allocation that holds `address`, if any does.
GlobalAddress allocation_near(GlobalAddress address);

// Null unless the range lies within one live allocation.
u8 *host_view(GlobalAddress address, size_t bytes);

// What the simulator keeps in a jg_tensor_map.
struct TensorMap {
    static constexpr u64 ENCODED = 0x70616d726f736e65;
    u64 mark = ENCODED;
    GlobalAddress address;
    u64 extents[3], stride_bytes[2];
    u32 box[2];
    u32 element_bytes, swizzle_bytes; // 16 for no swizzle
    bool rounds_to_tf32 = false;
    bool spans_memory = false; // as arguments/tensor_map.h describes for an indirect matrix
};

struct Launch {
    const Kernel *kernel;
    const void *argument;
    int blocks, threads;
    int shared_bytes = 0, cluster_blocks = 1;
    bool uses_pdl = false;
};

// Runs a launch to its end. Returns what the kernel did wrong, or nothing. Each call takes the blocks and warps in
// another order, but the same in every run of a program.
std::string run(const Launch &launch);

} // namespace simulator
