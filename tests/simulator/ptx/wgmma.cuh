#pragma once

#include <ptx/mma.cuh>

namespace simulator {
struct MatrixDescriptor {
    u64 bits;
    bool mn_major;
};
void start_multiply(TensorInput input, int columns, void *sums, MatrixDescriptor a, MatrixDescriptor b,
                    bool accumulate);
void wait_for_multiplies(int pending_groups);
} // namespace simulator

void begin_multiplies();
void commit_multiplies();

template <int GROUPS>
INLINE void wait_until_multiplies_pending() {
    simulator::wait_for_multiplies(GROUPS);
}

INLINE void pin(float &) {}
INLINE void pin(int &) {}

#ifdef TILE_N
template <TensorInput INPUT, bool A_MN_MAJOR, bool B_MN_MAJOR, typename Sum>
INLINE void multiply_warpgroup(Sum *sums, u64 a, u64 b, bool accumulate) {
    simulator::start_multiply(INPUT, TILE_N, sums, {a, A_MN_MAJOR}, {b, B_MN_MAJOR}, accumulate);
}
#endif
