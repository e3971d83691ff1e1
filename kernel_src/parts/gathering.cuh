// Finds the lines of a gathered input, as the tokens of an expert are among all tokens.
#pragma once

#include <arguments/gemm.h>
#include <parts/arithmetic.cuh>
#include <ptx/memory.cuh>

// The line of memory that one of the input's lines stands for. Reads global memory.
INLINE int gathered_line(const jg_gathering &gathering, int line) {
    const int index = load_constant<4>(gathering.indices + 4 * i64{line}).words[0];
    return larger(smaller(index, gathering.last_line), 0);
}
