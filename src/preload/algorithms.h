/* What a cuBLASLt algorithm says of its caller's wishes. Thread-safe.
 *
 * A caller forbids split-K through the heuristic's preference or by configuring an algorithm, and cublasLtMatmul then
 * sees only an algorithm without a reduction. But that is also what the heuristic mostly gives to callers who do not
 * care. So those two functions are interposed, to tell the cases apart. */
#pragma once

#include "preload/cublas.h"

/* True unless the algorithm splits K, or is known to be the heuristic's free choice. */
bool jg_preload_algorithm_forbids_split_k(const jg_cublas *cublas, const void *algorithm);
