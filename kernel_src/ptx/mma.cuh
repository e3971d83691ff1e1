// Matrix instructions of one warp. In an 8 x 8 matrix of 16-bit values, lane l holds row l / 4, columns 2 * (l % 4)
// and the next; TRANSPOSED swaps rows and columns between memory and registers.
#pragma once

#include <ptx/thread.cuh>

// tf32 ignores the low 13 bits of each word. b1 counts the places where both bits are set, b1_xor those that differ.
enum class TensorInput { f16, bf16, tf32, e4m3, e5m2, i8, u8, b1, b1_xor };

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

// One half of a word of fp8, as a pair of f16.
template <TensorInput INPUT>
INLINE u32 widen_fp8_pair(u32 word, int half) {
    const u16 bytes = word >> 16 * half;
    u32 pair;
    if constexpr (INPUT == TensorInput::e4m3)
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(bytes));
    else
        asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"(bytes));
    return pair;
}

// accumulators[16 x 8] += a[16 x 32 bytes] * b[32 bytes x 8]. Accumulator is float or int. The inputs may differ only
// within the 8-bit integers, or within the 8-bit floats, which need sm_89.
template <TensorInput A, TensorInput B, typename Accumulator>
INLINE void multiply_warp(Accumulator *accumulators, const u32 (&a)[4], u32 b_low, u32 b_high) {
#define MULTIPLY_WARP(a_input, b_input, form, constraint)                                                              \
    if constexpr (A == TensorInput::a_input && B == TensorInput::b_input)                                              \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
                 : constraint(accumulators[0]), constraint(accumulators[1]), constraint(accumulators[2]),              \
                   constraint(accumulators[3])                                                                         \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high))
    MULTIPLY_WARP(f16, f16, "m16n8k16.row.col.f32.f16.f16.f32", "+f");
    MULTIPLY_WARP(bf16, bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    MULTIPLY_WARP(tf32, tf32, "m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
#if __CUDA_ARCH__ == 900
    // Hopper has no such instruction for fp8. The assembler would widen it too, but that of CUDA 12.4 then drops the
    // accumulators.
    if constexpr (A == TensorInput::e4m3 || A == TensorInput::e5m2) {
#pragma unroll
        for (int step = 0; step < 2; ++step) {
            const u32 upper = a[2 * step], lower = a[2 * step + 1], b = step ? b_high : b_low;
            const u32 wide[4] = {widen_fp8_pair<A>(upper, 0), widen_fp8_pair<A>(lower, 0), widen_fp8_pair<A>(upper, 1),
                                 widen_fp8_pair<A>(lower, 1)};
            multiply_warp<TensorInput::f16, TensorInput::f16>(accumulators, wide, widen_fp8_pair<B>(b, 0),
                                                              widen_fp8_pair<B>(b, 1));
        }
    }
#else
    MULTIPLY_WARP(e4m3, e4m3, "m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
    MULTIPLY_WARP(e4m3, e5m2, "m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f");
    MULTIPLY_WARP(e5m2, e4m3, "m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f");
    MULTIPLY_WARP(e5m2, e5m2, "m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
#endif
    MULTIPLY_WARP(i8, i8, "m16n8k32.row.col.s32.s8.s8.s32", "+r");
    MULTIPLY_WARP(i8, u8, "m16n8k32.row.col.s32.s8.u8.s32", "+r");
    MULTIPLY_WARP(u8, i8, "m16n8k32.row.col.s32.u8.s8.s32", "+r");
    MULTIPLY_WARP(u8, u8, "m16n8k32.row.col.s32.u8.u8.s32", "+r");
    MULTIPLY_WARP(b1, b1, "m16n8k256.row.col.s32.b1.b1.s32.and.popc", "+r");
    MULTIPLY_WARP(b1_xor, b1_xor, "m16n8k256.row.col.s32.b1.b1.s32.xor.popc", "+r");
}

// accumulators[16 x 8] += a[16 x 16] * b[16 x 8]. Lane l holds column l % 4 of each quarter of K: in `a` for rows l / 4
// and l / 4 + 8 in turn, and in `b` for column l / 4.
INLINE void multiply_warp(double *accumulators, const double (&a)[8], const double (&b)[4]) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                 : "+d"(accumulators[0]), "+d"(accumulators[1]), "+d"(accumulators[2]), "+d"(accumulators[3])
                 : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]),
                   "d"(b[1]), "d"(b[2]), "d"(b[3]));
#else
#pragma unroll
    for (int index = 0; index < 8; ++index)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+d"(accumulators[index % 2 * 2]), "+d"(accumulators[index % 2 * 2 + 1])
                     : "d"(a[index]), "d"(b[index / 2]));
#endif
}
