/* Where all that a problem reads and writes lies in one allocation. There are several sets of its matrices and their
 * scales, which timed calls take in turn, so that none finds its data in the L2. */
#pragma once

#include "verify/check.h"

typedef struct jg_rotation {
    jg_key key;
    int sets;
    int64_t bytes;   /* from `memory` to its end */
    uint64_t memory; /* for the caller to set */

    /* The caller may change them. If the key has them in device memory, jg_contents_write_factors puts them there. */
    double alpha, beta;

    struct jg_rotation_part {
        int64_t offset, set_bytes;
    } parts[JG_OPERANDS];                     /* vectors and factors have a set_bytes of 0: all sets share them */
    struct jg_rotation_part arrays[JG_C + 1]; /* of pointers to the entries of indirect matrices */
} jg_rotation;

/* With as many sets as it takes for calls to touch more than `traffic_bytes`, up to `max_sets`. Beta is 1 if the key
 * has an addend, else 0. Alpha is 1 for a plain problem, and fits a fused one. The key is one that callers can give,
 * and is not empty. */
jg_rotation jg_rotation_lay_out(const jg_key *key, int64_t traffic_bytes, int max_sets);

/* One more set, past the end of `first` in the same allocation. It shares only the matrices of D's sizes, those of set
 * 0. Its indirect inputs are misaligned, where those of `first` are as aligned as programs' usually are. */
jg_rotation jg_rotation_lay_out_after(const jg_rotation *first);

/* `set` wraps around. All that is written has guard bands. C is D unless the key has an addend, or a C of another type.
 */
jg_problem jg_rotation_problem(const jg_rotation *rotation, int set);

/* Of set 0, with its state in the allocation. */
jg_check jg_rotation_check(const jg_rotation *rotation, jg_kernels *kernels, const jg_stream *stream);
