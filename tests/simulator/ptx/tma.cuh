#pragma once

#include <arguments/tensor_map.h>
#include <ptx/thread.cuh>

namespace simulator {
void wait_for_box_stores(int reading_groups);
}

struct EntryAddress {
    GlobalAddress address, array;
};

void prefetch_map(const jg_tensor_map &map);
template <typename Entry>
void load_box(SharedAddress target, const jg_tensor_map &map, int inner, int outer, Entry entry, SharedAddress barrier,
              bool evicts_first = false);
template <typename Entry>
void multicast_box(SharedAddress target, const jg_tensor_map &map, int inner, int outer, Entry entry,
                   SharedAddress barrier, u16 ranks, bool evicts_first);
void load_run(SharedAddress target, GlobalAddress source, int bytes, SharedAddress barrier);
template <typename Entry>
void store_box(const jg_tensor_map &map, int inner, int outer, Entry entry, SharedAddress source);
void commit_box_stores();

template <int GROUPS>
INLINE void wait_until_box_stores_reading() {
    simulator::wait_for_box_stores(GROUPS);
}

void fence_async_proxy();
