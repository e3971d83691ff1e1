// What turns the recipe's packed weights into numbers of A's type. src/core/weights.h has their formats.
//
// Recipe: WEIGHT_KIND, and those of the parts.
#pragma once

#include <parts/float_weights.cuh>
#include <parts/integer_weights.cuh>

template <int BITS>
using Dequantiser = Choose<WEIGHT_KIND == JG_INTEGER_WEIGHTS, IntegerDequantiser<BITS>, FloatDequantiser<BITS>>;
