// Sorts slots by expert. Each expert has a block, which counts the slots that come before its own, and then gives those
// their rows. A last block takes the slots whose id is no expert's.
#include <arguments/rows.h>
#include <parts/arithmetic.cuh>
#include <parts/prefix.cuh>
#include <ptx/memory.cuh>

constexpr int BATCH = 8; // of a thread's ids, whose loads are in flight together

// Calls visit(slot, expert) for each of the thread's slots. An id that is no expert's counts as one past the last.
template <typename Visit>
INLINE void for_each_slot(const jg_sort_arguments &arguments, const Visit &visit) {
#pragma unroll 1
    for (int first = thread_index(); first < arguments.slots; first += BATCH * arguments.threads) {
        u64 ids[BATCH];
#pragma unroll
        for (int index = 0; index < BATCH; ++index) {
            const i64 slot = smaller(first + index * arguments.threads, arguments.slots - 1);
            const GlobalAddress address = arguments.ids + slot * arguments.id_bytes;
            ids[index] =
                arguments.id_bytes == 8 ? bit_cast<u64>(load_global<8>(address)) : load_global<4>(address).words[0];
        }
#pragma unroll
        for (int index = 0; index < BATCH; ++index)
            if (first + index * arguments.threads < arguments.slots)
                visit(first + index * arguments.threads, int(smaller<u64>(ids[index], arguments.experts)));
    }
}

INLINE void store_word(GlobalAddress words, i64 index, int value) {
    store_global(words + 4 * index, Bytes<4>{{u32(value)}});
}

KERNEL(jitgemm_sort, jg_sort_arguments, JG_MOST_SORT_THREADS, 1) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const int expert = block_index(), lane = thread_index() % WARP_THREADS, warp = thread_index() / WARP_THREADS;
    u32 lower = 0, own = 0;
    for_each_slot(arguments, [&](int, int other) { lower += other < expert, own += other == expert; });

    // The expert's rows go to its threads in their order.
    const Bytes<8> of_warp = {{sum_in_warp(lower), sum_in_warp(own)}};
    if (lane == 0) store_shared(shared_base() + 8 * warp, of_warp);
    sync_block();
    const Bytes<8> other =
        lane * WARP_THREADS < arguments.threads ? load_shared<8>(shared_base() + 8 * lane) : Bytes<8>{};
    const int first_row = sum_in_warp(other.words[0]);
    int row = first_row + sum_in_warp(lane < warp ? other.words[1] : 0) - own +
              prefix_in_warp(own, [](int left, int right) { return left + right; });

    if (thread_index() == 0) store_word(arguments.offsets, expert, first_row);
    if (own == 0) return;
    for_each_slot(arguments, [&](int slot, int other) {
        if (other != expert) return;
        store_word(arguments.rows, slot, expert < arguments.experts ? row : JG_NO_ROW);
        store_word(arguments.tokens, row++, slot / arguments.top_k);
    });
}
