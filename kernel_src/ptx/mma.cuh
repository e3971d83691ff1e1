// Matrix instructions of one warp. In an 8 x 8 matrix of 16-bit values, lane l holds row l / 4, columns 2 * (l % 4)
// and the next; TRANSPOSED swaps rows and columns between memory and registers.
#pragma once

#include <ptx/thread.cuh>

enum class TensorInput { f16, bf16, i8 };

// Lane l passes the address of row l % 8 of matrix l / 8: 16 aligned bytes.
template <bool TRANSPOSED>
INLINE void load_matrices(u32 (&matrices)[4], SharedAddress row) {
#define LOAD_MATRICES(form)                                                                                            \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"                            \
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])                          \
                 : "r"(row)                                                                                            \
                 : "memory")
    if constexpr (TRANSPOSED)
        LOAD_MATRICES(".trans");
    else
        LOAD_MATRICES("");
}

// The reverse, for COUNT = 2 or 4 matrices; the addresses of lanes past 8 * COUNT are ignored. sm_90 and later.
template <bool TRANSPOSED, int COUNT>
INLINE void store_matrices(SharedAddress row, const u32 *matrices) {
#define STORE_MATRICES(form)                                                                                           \
    if constexpr (COUNT == 2)                                                                                          \
        asm volatile("stmatrix.sync.aligned.m8n8.x2" form ".shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(matrices[0]),  \
                     "r"(matrices[1])                                                                                  \
                     : "memory");                                                                                      \
    else                                                                                                               \
        asm volatile("stmatrix.sync.aligned.m8n8.x4" form ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),            \
                     "r"(matrices[0]), "r"(matrices[1]), "r"(matrices[2]), "r"(matrices[3])                            \
                     : "memory")
    if constexpr (TRANSPOSED) {
        STORE_MATRICES(".trans");
    } else {
        STORE_MATRICES("");
    }
}

// sums[16 x 8] += a[16 x 32 bytes] * b[32 bytes x 8]. Sum is float, or int for i8.
template <TensorInput INPUT, typename Sum>
INLINE void multiply_warp(Sum *sums, const u32 (&a)[4], u32 b_low, u32 b_high) {
#define MULTIPLY_WARP(form, constraint)                                                                                \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
                 : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]), constraint(sums[3])                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high))
    if constexpr (INPUT == TensorInput::f16)
        MULTIPLY_WARP("m16n8k16.row.col.f32.f16.f16.f32", "+f");
    else if constexpr (INPUT == TensorInput::bf16)
        MULTIPLY_WARP("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    else
        MULTIPLY_WARP("m16n8k32.row.col.s32.s8.s8.s32", "+r");
}
