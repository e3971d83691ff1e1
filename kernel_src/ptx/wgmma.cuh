// Matrix instructions of a warpgroup; sm_90a only. They run in the background, from multiply_warpgroup until a wait
// covers their group, and meanwhile neither their sums nor their operands may be touched.
#pragma once

#include <ptx/mma.cuh>
#include <ptx/wgmma_registers.cuh>

// Comes before the first multiplication, and again whenever other instructions have touched the sums.
INLINE void begin_multiplies() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void commit_multiplies() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int GROUPS>
INLINE void wait_until_multiplies_pending() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(GROUPS) : "memory");
}

// Keeps the compiler from moving a use of a sum across the instructions above.
INLINE void pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}
INLINE void pin(int &sum) {
    asm volatile("" : "+r"(sum)::"memory");
}

// sums[64 x TILE_N] = a[64 x 32 bytes] * b[32 bytes x TILE_N], plus the old sums if `accumulate`. `a` and `b` are
// shared-memory descriptors. Warp w holds rows 16 w to 16 w + 15, as one mma.sync fragment for each 8 columns.
// The width is the recipe's TILE_N, since the preprocessor must pick its register list. Only 16-bit inputs can be
// MN-major.
template <TensorInput INPUT, bool A_MN_MAJOR, bool B_MN_MAJOR, typename Sum>
INLINE void multiply_warpgroup(Sum *sums, u64 a, u64 b, bool accumulate) {
    u32 flag = accumulate;
#define WGMMA_OF_WIDTH(n, form, constraint, tail)                                                                      \
    asm volatile("{ .reg .pred accumulate; setp.ne.u32 accumulate, %2, 0;"                                             \
                 "wgmma.mma_async.sync.aligned.m64n" #n form " {" SUM_LIST_##n "}, %0, %1, accumulate" tail "; }"      \
                 : "+l"(a), "+l"(b), "+r"(flag), SUM_OPERANDS_##n(constraint))
#define WGMMA(n, form, constraint, tail) WGMMA_OF_WIDTH(n, form, constraint, tail)
#define WGMMA_16_BIT(form)                                                                                             \
    if constexpr (A_MN_MAJOR && B_MN_MAJOR)                                                                            \
        WGMMA(TILE_N, form, "+f", ", 1, 1, 1, 1");                                                                     \
    else if constexpr (A_MN_MAJOR)                                                                                     \
        WGMMA(TILE_N, form, "+f", ", 1, 1, 1, 0");                                                                     \
    else if constexpr (B_MN_MAJOR)                                                                                     \
        WGMMA(TILE_N, form, "+f", ", 1, 1, 0, 1");                                                                     \
    else                                                                                                               \
        WGMMA(TILE_N, form, "+f", ", 1, 1, 0, 0")
    if constexpr (INPUT == TensorInput::f16) {
        WGMMA_16_BIT("k16.f32.f16.f16");
    } else if constexpr (INPUT == TensorInput::bf16) {
        WGMMA_16_BIT("k16.f32.bf16.bf16");
    } else {
        static_assert(!A_MN_MAJOR && !B_MN_MAJOR);
        WGMMA(TILE_N, "k32.s32.s8.s8", "+r", "");
    }
}
