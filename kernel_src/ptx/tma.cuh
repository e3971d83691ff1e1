// The tensor memory accelerator; sm_90 and later. A box in shared memory starts at a multiple of 128 bytes, and its
// swizzle follows the address bits. Coordinates count elements, innermost first.
#pragma once

#include <arguments/tensor_map.h>
#include <ptx/thread.cuh>

// Maps are passed by reference into the kernel's argument, never copied.
INLINE void prefetch_map(const jg_tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// A box's batch entry is a number, or for the map of an indirect matrix this.
struct EntryAddress {
    GlobalAddress address, array;
};

INLINE int third_coordinate(int batch) {
    return batch;
}
INLINE int fourth_coordinate(int) {
    return 0;
}
INLINE int third_coordinate(EntryAddress entry) {
    return (entry.address - JG_INDIRECT_MAP_BASE(entry.array)) % (1ull << JG_COARSE_STEP_LOG) >> JG_FINE_STEP_LOG;
}
INLINE int fourth_coordinate(EntryAddress entry) {
    return (entry.address - JG_INDIRECT_MAP_BASE(entry.array)) >> JG_COARSE_STEP_LOG;
}

// The whole box's bytes count towards `barrier`, those outside the tensor too, which are zero. With `evicts_first`, L2
// gives up these lines before others. Without, no policy is named: even evict_normal halves the speed of some products.
#define LOAD_BOX_OF_RANK(rank, last_coordinate, qualifiers, more_operands)                                             \
    asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"                             \
                 "cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" qualifiers        \
                 " [%0], [%1, {%2, %3, %4" last_coordinate "}], [%5]" more_operands "; }" ::"r"(target),               \
                 "l"(&map), "r"(inner), "r"(outer), "r"(third_coordinate(entry)), "r"(barrier), "h"(ranks),            \
                 "r"(fourth_coordinate(entry))                                                                         \
                 : "memory")
#define LOAD_BOX(qualifiers, more_operands)                                                                            \
    do {                                                                                                               \
        if constexpr (sizeof(Entry) == sizeof(int))                                                                    \
            LOAD_BOX_OF_RANK("3d", "", qualifiers, more_operands);                                                     \
        else                                                                                                           \
            LOAD_BOX_OF_RANK("4d", ", %7", qualifiers, more_operands);                                                 \
    } while (0)

template <typename Entry>
INLINE void load_box(SharedAddress target, const jg_tensor_map &map, int inner, int outer, Entry entry,
                     SharedAddress barrier, bool evicts_first = false) {
    const u16 ranks = 0;
    if (evicts_first)
        LOAD_BOX(".L2::cache_hint", ", policy");
    else
        LOAD_BOX("", "");
}

// Likewise, to the same target and barrier in each block whose rank's bit is set in `ranks`.
template <typename Entry>
INLINE void multicast_box(SharedAddress target, const jg_tensor_map &map, int inner, int outer, Entry entry,
                          SharedAddress barrier, u16 ranks, bool evicts_first) {
    if (evicts_first)
        LOAD_BOX(".multicast::cluster.L2::cache_hint", ", %6, policy");
    else
        LOAD_BOX(".multicast::cluster", ", %6");
}

// Loads a run of bytes. Both addresses and its size are multiples of 16.
INLINE void load_run(SharedAddress target, GlobalAddress source, int bytes, SharedAddress barrier) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(target),
        "l"(source), "r"(bytes), "r"(barrier)
        : "memory");
}

// Writes only what is inside the tensor, except that each line is rounded up to 16 bytes.
INLINE void store_box(const jg_tensor_map &map, int inner, int outer, int batch, SharedAddress source) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
                 "r"(inner), "r"(outer), "r"(batch), "r"(source)
                 : "memory");
}
INLINE void store_box(const jg_tensor_map &map, int inner, int outer, EntryAddress entry, SharedAddress source) {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(&map),
                 "r"(inner), "r"(outer), "r"(third_coordinate(entry)), "r"(fourth_coordinate(entry)), "r"(source)
                 : "memory");
}

// Makes a group of this thread's box stores since the last.
INLINE void commit_box_stores() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but the latest GROUPS have read their shared memory. A block must not exit before all have.
template <int GROUPS>
INLINE void wait_until_box_stores_reading() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(GROUPS) : "memory");
}

// Orders this thread's ordinary accesses to shared memory before the box copies and wgmma that a barrier then lets
// start: its writes become visible to them, and its loads are complete before they overwrite anything.
INLINE void fence_async_proxy() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
