// Matrix instructions of a warpgroup; sm_90a only. They run in the background, from multiply_warpgroup until a wait
// covers their group, and meanwhile neither their accumulators nor their operands may be touched.
//
// Recipe: A_TYPE, B_TYPE, A_K_MAJOR, B_K_MAJOR, and WGMMA_N from the includer. The preprocessor puts the one
// instruction together, since each list of registers that the compiler has to parse adds to the first call.
#pragma once

#include <ptx/mma.cuh>
#include <ptx/wgmma_registers.cuh>

// Comes before the first multiplication, and again whenever other instructions have touched the accumulators or A's
// registers.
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

// Keeps the compiler from moving a use of a sum, or the making of a word of A, across the instructions above.
INLINE void pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}
INLINE void pin(int &sum) {
    asm volatile("" : "+r"(sum)::"memory");
}
INLINE void pin(u32 &word) {
    asm volatile("" : "+r"(word)::"memory");
}

#define JOINED(first, second) first##second
#define JOIN(first, second) JOINED(first, second)
#define QUOTED(text) #text
#define QUOTE(text) QUOTED(text)

// By the numbers of arguments/formats.h.
#define WGMMA_TYPE_1 ".f16"
#define WGMMA_TYPE_2 ".bf16"
#define WGMMA_TYPE_3 ".tf32"
#define WGMMA_TYPE_4 "" // never used
#define WGMMA_TYPE_5 ".e4m3"
#define WGMMA_TYPE_6 ".e5m2"
#define WGMMA_TYPE_7 ".s8"
#define WGMMA_TYPE_8 ".u8"
#define WGMMA_TYPE_11 ".b1"
#define WGMMA_TYPE_127 ".tf32"
#define WGMMA_TYPES JOIN(WGMMA_TYPE_, A_TYPE) JOIN(WGMMA_TYPE_, B_TYPE)
#define WGMMA_TRANSPOSE_0 ", 1"
#define WGMMA_TRANSPOSE_1 ", 0"

#if A_TYPE <= 2
#define WGMMA_FORM "k16.f32" WGMMA_TYPES
#define WGMMA_TAIL(a_flag) ", 1, 1" a_flag JOIN(WGMMA_TRANSPOSE_, B_K_MAJOR)
#define WGMMA_SUM "+f"
#elif A_TYPE == 3
#define WGMMA_FORM "k8.f32" WGMMA_TYPES
#define WGMMA_TAIL(a_flag) ", 1, 1"
#define WGMMA_SUM "+f"
#elif A_TYPE <= 6
#define WGMMA_FORM "k32.f32" WGMMA_TYPES
#define WGMMA_TAIL(a_flag) ", 1, 1"
#define WGMMA_SUM "+f"
#elif A_TYPE <= 8
#define WGMMA_FORM "k32.s32" WGMMA_TYPES
#define WGMMA_TAIL(a_flag) ""
#define WGMMA_SUM "+r"
#else
#define WGMMA_FORM "k256.s32" WGMMA_TYPES ".and.popc"
#define WGMMA_TAIL(a_flag) ""
#define WGMMA_SUM "+r"
#endif

#define WGMMA(a_operand, a_flag)                                                                                       \
    "{ .reg .pred accumulate; setp.ne.u32 accumulate, %2, 0; wgmma.mma_async.sync.aligned.m64n" QUOTE(WGMMA_N)         \
        WGMMA_FORM " {" JOIN(SUM_LIST_, WGMMA_N) "}, " a_operand ", %1, accumulate" WGMMA_TAIL(a_flag) "; }"

// accumulators[64 x WGMMA_N] = a[64 x 32 bytes] * b[32 bytes x WGMMA_N], plus the old accumulators if `accumulate`. `a`
// and `b` are shared-memory descriptors, which only for 16-bit inputs can be MN-major. Warp w holds rows 16 w to 16 w +
// 15, as one mma.sync fragment for each 8 columns. Accumulators of fp8 products keep only about 14 bits.
template <typename Accumulator>
INLINE void multiply_warpgroup(Accumulator *accumulators, u64 a, u64 b, bool accumulate) {
    u32 flag = accumulate;
    asm volatile(WGMMA("%0", JOIN(WGMMA_TRANSPOSE_, A_K_MAJOR))
                 : "+l"(a), "+l"(b), "+r"(flag), JOIN(SUM_OPERANDS_, WGMMA_N)(WGMMA_SUM));
}

// The same with each warp's rows of A in registers, as mma.sync takes them.
template <typename Accumulator>
INLINE void multiply_warpgroup(Accumulator *accumulators, const u32 (&a)[4], u64 b, bool accumulate) {
    u32 unused = 0, flag = accumulate;
    asm volatile(WGMMA("{" JOIN(NEXT_FOUR_, WGMMA_N) "}", "")
                 : "+r"(unused), "+l"(b), "+r"(flag), JOIN(SUM_OPERANDS_, WGMMA_N)(WGMMA_SUM)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));
}
