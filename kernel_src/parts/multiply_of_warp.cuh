// How one warp multiplies the recipe's type.
#pragma once

#include <parts/complex_multiply.cuh>
#include <parts/scalar_multiply.cuh>
#include <parts/warp_multiply.cuh>

template <int ROWS, int COLUMNS, int ROW_STEP, bool HAS_TMA>
using MultiplyOfWarp = Choose<MULTIPLIES_SCALARS, ScalarMultiply<ROWS, COLUMNS, ROW_STEP>,
                              Choose<is_complex(A_TYPE), ComplexMultiply<ROWS, COLUMNS, ROW_STEP>,
                                     WarpMultiply<ROWS, COLUMNS, ROW_STEP, HAS_TMA>>>;
