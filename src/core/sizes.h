/* A key's sizes by number, for code that treats them all alike. */
#pragma once

#include "core/problem.h"

typedef enum jg_size { JG_M, JG_N, JG_K, JG_BATCH, JG_SIZES } jg_size;

static inline int64_t jg_key_size(const jg_key *key, jg_size size) {
    return (const int64_t[]){key->m, key->n, key->k, key->batch}[size];
}

static inline void jg_key_set_size(jg_key *key, jg_size size, int64_t value) {
    *(int64_t *[]){&key->m, &key->n, &key->k, &key->batch}[size] = value;
}

/* Turns a size of 1 into 2, and one of 2 into 1; false for a larger one. A matrix of one line takes no stride, so those
 * two neighbours can differ in alignment though their strides are the same. */
static inline bool jg_key_cross_one(jg_key *key, jg_size size) {
    if (jg_key_size(key, size) > 2) return false;
    jg_key_set_size(key, size, 3 - jg_key_size(key, size));
    return true;
}

static inline int64_t jg_power_of_two_from(int64_t value) {
    return value <= 1 ? 1 : (int64_t)1 << (64 - __builtin_clzll((uint64_t)value - 1));
}
