#pragma once

#include <ptx/mma.cuh>

namespace simulator {
struct MatrixDescriptor {
    u64 bits;
    bool mn_major;
};

// A is in the registers at `a_words`, unless that is null.
void start_multiply(Inputs inputs, int columns, void *accumulators, MatrixDescriptor a, const u32 *a_words,
                    MatrixDescriptor b, bool accumulate);
void wait_for_multiplies(int pending_groups);

// By the numbers of parts/types.cuh.
constexpr TensorInput input_of(int type) {
    switch (type) {
    case 1: return TensorInput::f16;
    case 2: return TensorInput::bf16;
    case 5: return TensorInput::e4m3;
    case 6: return TensorInput::e5m2;
    case 7: return TensorInput::i8;
    case 8: return TensorInput::u8;
    case 11: return TensorInput::b1;
    default: return TensorInput::tf32;
    }
}
} // namespace simulator

void begin_multiplies();
void commit_multiplies();

template <int GROUPS>
INLINE void wait_until_multiplies_pending() {
    simulator::wait_for_multiplies(GROUPS);
}

INLINE void pin(float &) {}
INLINE void pin(int &) {}
INLINE void pin(u32 &) {}

#ifdef WGMMA_N
constexpr simulator::Inputs WGMMA_INPUTS = {simulator::input_of(A_TYPE), simulator::input_of(B_TYPE)};
constexpr bool WGMMA_TRANSPOSES = A_TYPE <= 2; // the other instructions have no such flags

template <typename Accumulator>
INLINE void multiply_warpgroup(Accumulator *accumulators, u64 a, u64 b, bool accumulate) {
    simulator::start_multiply(WGMMA_INPUTS, WGMMA_N, accumulators, {a, WGMMA_TRANSPOSES && !A_K_MAJOR}, nullptr,
                              {b, WGMMA_TRANSPOSES && !B_K_MAJOR}, accumulate);
}

template <typename Accumulator>
INLINE void multiply_warpgroup(Accumulator *accumulators, const u32 (&a)[4], u64 b, bool accumulate) {
    simulator::start_multiply(WGMMA_INPUTS, WGMMA_N, accumulators, {}, a, {b, WGMMA_TRANSPOSES && !B_K_MAJOR},
                              accumulate);
}
#endif
