/* A small seeded generator, SplitMix64, so that a seed means the same everywhere. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct generator {
    uint64_t state;
} generator;

static inline uint64_t random_bits(generator *self) {
    uint64_t bits = self->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Both ends are included. */
static inline int64_t random_between(generator *self, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(self) % (uint64_t)(high - low + 1));
}

/* Neither 0 nor 1. */
static inline double random_fraction(generator *self) {
    return ((double)(random_bits(self) >> 12) + 0.5) * 0x1p-52;
}

static inline bool one_in(generator *self, int64_t count) {
    return random_between(self, 1, count) == 1;
}

#define RANDOM_ITEM(self, array) ((array)[random_bits(self) % (sizeof(array) / sizeof((array)[0]))])
