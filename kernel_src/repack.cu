// Copies misaligned operands to aligned workspace, where the copy engine can reach them.
//
// Recipe: OPERAND_BYTES.
#include <arguments/repack.h>
#include <parts/unaligned_load.cuh>

KERNEL(jitgemm_repack, jg_repack_arguments, JG_REPACK_THREADS, 3) {
    constexpr int COUNT = JG_REPACK_CHUNKS_PER_THREAD;
    const bool copies_a = block_index() < arguments.a_blocks;
    const jg_repack_copy &copy = copies_a ? arguments.a : arguments.b;
    const int first =
        (block_index() - (copies_a ? 0 : arguments.a_blocks)) * (COUNT * JG_REPACK_THREADS) + thread_index();
    GlobalAddress sources[COUNT];
    int valid_bytes[COUNT];
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        const int chunk = first + turn * JG_REPACK_THREADS;
        const Division line = divide(chunk, copy.chunks_per_line);
        const Division matrix = divide(line.quotient, copy.lines_per_matrix);
        const i64 byte = line.remainder * 16ll;
        sources[turn] =
            copy.source.begin + matrix.quotient * copy.batch_bytes + matrix.remainder * copy.line_bytes + byte;
        valid_bytes[turn] = chunk < copy.chunks ? smaller(copy.valid_bytes - byte, 16ll) : 0;
    }

    wait_for_previous_kernel();
    let_next_kernel_start();
    const auto in_reach = [&](int turn) { return UnalignedLoad::can_reach(sources[turn], 16, copy.source); };
    UnalignedLoad loads[COUNT];
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn)
        loads[turn].start(sources[turn] & ~15ull, sources[turn] % 16, valid_bytes[turn], in_reach(turn));
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        const int chunk = first + turn * JG_REPACK_THREADS;
        const Bytes<16> bytes = in_reach(turn) ? loads[turn].finish(sources[turn] % 16, valid_bytes[turn])
                                               : gather<OPERAND_BYTES>(sources[turn], valid_bytes[turn]);
        if (chunk < copy.chunks) store_global(copy.target + chunk * 16ull, bytes);
    }
}
