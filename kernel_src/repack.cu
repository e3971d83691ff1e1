// Copies a misaligned operand to aligned workspace, where the copy engine can reach it.
//
// Recipe: OPERAND_BYTES.
#include <arguments/repack.h>
#include <parts/unaligned_load.cuh>

KERNEL(jitgemm_repack, jg_repack_arguments, JG_REPACK_THREADS, 3) {
    constexpr int COUNT = JG_REPACK_CHUNKS_PER_THREAD;
    const int first = block_index() * (COUNT * JG_REPACK_THREADS) + thread_index();
    GlobalAddress sources[COUNT];
    int valid_bytes[COUNT];
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        const int chunk = first + turn * JG_REPACK_THREADS;
        const Division line = divide(chunk, arguments.chunks_per_line);
        const Division matrix = divide(line.quotient, arguments.lines_per_matrix);
        const i64 byte = line.remainder * 16ll;
        sources[turn] = arguments.source.begin + matrix.quotient * arguments.batch_bytes +
                        matrix.remainder * arguments.line_bytes + byte;
        valid_bytes[turn] = chunk < arguments.chunks ? smaller(arguments.valid_bytes - byte, 16ll) : 0;
    }

    wait_for_previous_kernel();
    let_next_kernel_start();
    UnalignedLoad<OPERAND_BYTES> loads[COUNT];
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) loads[turn].start(sources[turn], valid_bytes[turn], arguments.source);
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        const int chunk = first + turn * JG_REPACK_THREADS;
        const Bytes<16> bytes = loads[turn].finish(sources[turn], valid_bytes[turn], arguments.source);
        if (chunk < arguments.chunks) store_global(arguments.target + chunk * 16ull, bytes);
    }
}
