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

static inline int64_t jg_power_of_two_from(int64_t value) {
    return value <= 1 ? 1 : (int64_t)1 << (64 - __builtin_clzll((uint64_t)value - 1));
}
