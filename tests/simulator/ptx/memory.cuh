#pragma once

#include <ptx/thread.cuh>

namespace simulator {
// Each checks an access of the running thread, and gives the place of its bytes on the host.
u8 *global_bytes(GlobalAddress address, int bytes);
u8 *shared_bytes(SharedAddress address, int bytes);
u8 *shared_bytes_to_read(SharedAddress address, int bytes);
u8 *shared_bytes_to_write(SharedAddress address, int bytes);
u8 *cluster_bytes(ClusterAddress address, int bytes);

void start_copy(SharedAddress target, GlobalAddress source, int bytes, int valid_bytes);
void wait_for_copies(int pending_groups);
} // namespace simulator

template <int BYTES>
struct Bytes {
    u32 words[(BYTES + 3) / 4];
};

#define DEFINE_LOAD(name, Address, locate)                                                                             \
    template <int BYTES>                                                                                               \
    INLINE Bytes<BYTES> name(Address address) {                                                                        \
        Bytes<BYTES> loaded = {};                                                                                      \
        __builtin_memcpy(&loaded, simulator::locate(address, BYTES), BYTES);                                           \
        return loaded;                                                                                                 \
    }

#define DEFINE_STORE(name, Address, locate)                                                                            \
    template <int BYTES>                                                                                               \
    INLINE void name(Address address, const Bytes<BYTES> &stored) {                                                    \
        __builtin_memcpy(simulator::locate(address, BYTES), &stored, BYTES);                                           \
    }

DEFINE_LOAD(load_global, GlobalAddress, global_bytes)
DEFINE_LOAD(load_global_past_l1, GlobalAddress, global_bytes)
DEFINE_LOAD(load_constant, GlobalAddress, global_bytes)
DEFINE_LOAD(load_shared, SharedAddress, shared_bytes_to_read)
DEFINE_LOAD(load_cluster, ClusterAddress, cluster_bytes)
DEFINE_STORE(store_global, GlobalAddress, global_bytes)
DEFINE_STORE(store_shared, SharedAddress, shared_bytes_to_write)

void store_async(ClusterAddress address, const Bytes<16> &stored, ClusterAddress barrier);

void prefetch_run_to_l2(GlobalAddress address, int bytes);
INLINE void prefetch_to_l2(GlobalAddress) {}
INLINE void prefetch_to_l1(GlobalAddress) {}

u64 load_acquire(GlobalAddress address);
u64 compare_and_swap(GlobalAddress address, u64 expected, u64 desired);
u64 fetch_and_add(GlobalAddress address, u64 addend);

INLINE void raise_to(GlobalAddress address, u32 value) {
    if (load_global<4>(address).words[0] < value) store_global(address, Bytes<4>{{value}});
}

template <int BYTES>
INLINE void copy_async(SharedAddress target, GlobalAddress source, int valid_bytes) {
    simulator::start_copy(target, source, BYTES, valid_bytes);
}

template <int BYTES>
INLINE void copy_async_or_clear(SharedAddress target, GlobalAddress source, bool is_wanted) {
    copy_async<BYTES>(target, source, is_wanted ? BYTES : 0);
}

void commit_copies();

template <int GROUPS>
INLINE void wait_until_copies_pending() {
    simulator::wait_for_copies(GROUPS);
}

INLINE void load_shared_f64(double &value, SharedAddress address) {
    __builtin_memcpy(&value, load_shared<8>(address).words, 8);
}
INLINE void load_shared_f64(double &first, double &second, SharedAddress address) {
    const Bytes<16> both = load_shared<16>(address);
    __builtin_memcpy(&first, both.words, 8);
    __builtin_memcpy(&second, both.words + 2, 8);
}
