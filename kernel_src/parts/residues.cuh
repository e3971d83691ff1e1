// The sums of a product with JG_RESIDUES, modulo its batch entry's modulus.
#pragma once

#include <arguments/emulation.h>
#include <parts/arithmetic.cuh>

// Sums count as unsigned. The reciprocal is rounded down, which leaves at most one modulus too many.
template <typename Sum, int COUNT>
INLINE void reduce_to_residues(Sum (&sums)[COUNT], int batch) {
    const u32 modulus = JG_MODULUS(batch), reciprocal = ~0u / modulus;
#pragma unroll
    for (Sum &sum : sums) {
        const u32 rest = u32(sum) - multiply_high(sum, reciprocal) * modulus;
        sum = smaller(rest, rest - modulus);
    }
}
