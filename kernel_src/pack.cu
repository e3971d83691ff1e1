// Packs weights that are in device memory. Each launch takes one step.
#include <ptx/memory.cuh>

#define UNROLLED _Pragma("unroll")

INLINE u32 read_byte(GlobalAddress address) {
    return load_global<1>(address).words[0];
}
INLINE void write_word(GlobalAddress address, u32 word) {
    store_global(address, Bytes<4>{{word}});
}
INLINE void write_run(GlobalAddress address, const u32 *words) {
    store_global(address, Bytes<16>{{words[0], words[1], words[2], words[3]}});
}

constexpr int SHARERS = WARP_THREADS;
INLINE int sharer() {
    return thread_index() % WARP_THREADS;
}
INLINE u32 greatest_of_sharers(u32 own) {
    return greatest_in_warp(own);
}

#include <parts/packing.h>

// Neighbouring threads read neighbouring weights, whichever way those lie. A channel's scales take a warp.
KERNEL(jitgemm_pack, jg_pack_arguments, JG_PACK_THREADS, 1) {
    const i64 runs = arguments.step == JG_PACK_RUNS ? arguments.line_bytes / (JG_RUN_BITS / 8) : SHARERS;
    const bool is_along_k = arguments.step == JG_PACK_SCALES || arguments.weights.row_stride == 1;
    const i64 inner = is_along_k ? runs : arguments.channels, entry_tasks = runs * arguments.channels;
#pragma unroll 1
    for (i64 task = i64{block_index()} * JG_PACK_THREADS + thread_index(); task < arguments.batch * entry_tasks;
         task += i64{block_count()} * JG_PACK_THREADS) {
        const i64 batch = task / entry_tasks, own = task % entry_tasks;
        const i64 channel = is_along_k ? own / inner : own % inner, run = is_along_k ? own % inner : own / inner;
        if (arguments.step == JG_PACK_RUNS)
            pack_run(&arguments, batch, channel, run);
        else
            pack_scales(&arguments, batch, channel);
    }
}
