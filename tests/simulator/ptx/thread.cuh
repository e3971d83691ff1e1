// This folder stands in for kernel_src/ptx, which documents each instruction. What is only declared here is defined in
// ../engine. No header of the host is included, which keeps a kernel's compile short.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

using GlobalAddress = u64;
using SharedAddress = u32;
using ClusterAddress = u32;

namespace simulator {
struct Kernel {
    void (*body)(const void *argument);
    int argument_bytes, max_threads, blocks_per_sm;
};
void set_registers(int registers, bool grows);
} // namespace simulator

#define INLINE inline

// The kernel's name becomes that of its description.
#define KERNEL(name, Arguments, threads, blocks_per_sm)                                                                \
    static void name##_body(const Arguments &arguments);                                                               \
    extern "C" __attribute__((visibility("default"))) const simulator::Kernel name = {                                 \
        [](const void *argument) { name##_body(*static_cast<const Arguments *>(argument)); }, sizeof(Arguments),       \
        threads, blocks_per_sm};                                                                                       \
    static void name##_body(const Arguments &arguments)

constexpr int WARP_THREADS = 32;

int thread_index();
int block_index();
int block_count();
SharedAddress shared_base();

void sync_warp();
void sync_block();
bool sync_group_any(int barrier, int threads, bool flag);
INLINE void sync_group(int barrier, int threads) {
    sync_group_any(barrier, threads, false);
}

int shuffle_from(int value, int lane);
double shuffle_xor(double value, int lane_mask);
bool elect_one();

INLINE u32 greatest_in_warp(u32 value) {
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        const u32 other = shuffle_from(static_cast<int>(value), thread_index() % WARP_THREADS ^ distance);
        value = other > value ? other : value;
    }
    return value;
}

INLINE u32 sum_in_warp(u32 value) {
    for (int distance = 1; distance < WARP_THREADS; distance *= 2)
        value += shuffle_from(static_cast<int>(value), thread_index() % WARP_THREADS ^ distance);
    return value;
}

void wait_for_previous_kernel();
INLINE void let_next_kernel_start() {}

template <int REGISTERS>
INLINE void shrink_registers_to() {
    simulator::set_registers(REGISTERS, false);
}

template <int REGISTERS>
INLINE void grow_registers_to() {
    simulator::set_registers(REGISTERS, true);
}
