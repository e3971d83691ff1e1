// Sorts slots by expert. A slot's row is the number of slots that come before it, which its block counts by itself, so
// no block waits for another and nothing needs clearing. Each function takes the whole block, and the first turn.
#pragma once

#include <parts/rows.cuh>

// `experts` if the id is none's.
INLINE u32 expert_of(const jg_routing &routing, int slot) {
    const GlobalAddress address = routing.ids + i64{slot} * routing.id_bytes;
    const u64 id = routing.id_bytes == 8 ? bit_cast<u64>(load_global<8>(address)) : load_global<4>(address).words[0];
    return smaller<u64>(id, routing.experts);
}

INLINE GlobalAddress count_address(const jg_routing &routing, int chunk, u32 expert) {
    return routing.counts + 4 * (i64{chunk} * (routing.experts + 1) + expert);
}

// The thread's share of a chunk's slots that have a lower expert, or this one and a number below `slot`.
INLINE u32 share_in_chunk(const jg_routing &routing, int chunk, u32 expert, int slot) {
    constexpr int COUNT = JG_CHUNK_SLOTS / JG_ROW_THREADS;
    const int first = chunk * JG_CHUNK_SLOTS + thread_index();
    u32 experts[COUNT], count = 0;
#pragma unroll
    for (int index = 0; index < COUNT; ++index) {
        const int other = first + index * JG_ROW_THREADS;
        experts[index] = other < routing.slots ? expert_of(routing, other) : routing.experts;
    }
#pragma unroll
    for (int index = 0; index < COUNT; ++index)
        count += experts[index] < expert + (first + index * JG_ROW_THREADS < slot);
    return count;
}

INLINE u32 sum_in_block(u32 value) {
    return join_warps(sum_in_warp(value), 0, [](u32 left, u32 right) { return left + right; });
}

// A block for each chunk, and each expert and the end.
INLINE void count_slots(const jg_routing &routing) {
    const int chunk = block_index() / (routing.experts + 1), expert = block_index() % (routing.experts + 1);
    const u32 count = sum_in_block(share_in_chunk(routing, chunk, expert, 0));
    if (thread_index() == 0) store_global(count_address(routing, chunk, expert), Bytes<4>{{count}});
}

// The row of a slot with this expert. That of slot 0 would be the expert's first.
INLINE u32 slots_before(const jg_routing &routing, u32 expert, int slot) {
    const int own = slot / JG_CHUNK_SLOTS;
    u32 count = share_in_chunk(routing, own, expert, slot);
#pragma unroll 1
    for (int chunk = thread_index(); chunk < divide_up(routing.slots, JG_CHUNK_SLOTS); chunk += JG_ROW_THREADS)
        if (chunk != own) count += load_global<4>(count_address(routing, chunk, expert + (chunk < own))).words[0];
    return sum_in_block(count);
}
