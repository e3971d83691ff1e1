// A plain kernel that runs between timed calls. Each thread writes a word, as a norm between two GEMMs would. Given an
// input, the kernel first reads all of it, which displaces what the L2 held.
#include <arguments/spacer.h>
#include <ptx/memory.cuh>

KERNEL(jitgemm_spacer, jg_spacer_arguments, JG_SPACER_THREADS, 1) {
    const i64 thread = i64{block_index()} * JG_SPACER_THREADS + thread_index();
    const i64 step_bytes = i64{block_count()} * JG_SPACER_THREADS * JG_SPACER_READ_BYTES;
    u32 digest = 0; // stored, so that the assembler keeps the loads
#pragma unroll 1
    for (i64 offset = thread * JG_SPACER_READ_BYTES; offset < arguments.input_bytes; offset += step_bytes) {
        const auto loaded = load_global_past_l1<JG_SPACER_READ_BYTES>(arguments.input + offset);
        digest ^= loaded.words[0] ^ loaded.words[1] ^ loaded.words[2] ^ loaded.words[3];
    }
    store_global(arguments.output + thread * 4 % JG_SPACER_OUTPUT_BYTES, Bytes<4>{{digest}});
}
