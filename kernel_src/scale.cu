// D = beta * D + bias: what remains of a GEMM whose product is zero.
#include <parts/epilogue.cuh>

constexpr int THREADS = JG_SCALE_THREADS;

KERNEL(jitgemm_scale, jg_scale_arguments, THREADS, 1) {
    const Epilogue epilogue(arguments.d);
    const int lines = epilogue.end().line(), elements = epilogue.end().element();
#pragma unroll 1
    for (i64 index = i64{block_index()} * THREADS + thread_index(); index < arguments.elements;
         index += i64{block_count()} * THREADS) {
        const i64 line = index / elements;
        const Place matrix = {static_cast<int>(line / lines), 0, 0};
        epilogue.store_element(matrix.moved_in_memory(line % lines, index % elements), 0);
    }
}
