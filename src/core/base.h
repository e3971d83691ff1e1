/* Arithmetic and a clock that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define JG_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define JG_MIB ((int64_t)1 << 20)

/* The arguments for "%d thing%s". */
#define JG_COUNTED(count) (count), (count) == 1 ? "" : "s"

static inline int64_t jg_min(int64_t left, int64_t right) {
    return left < right ? left : right;
}
static inline int64_t jg_max(int64_t left, int64_t right) {
    return left > right ? left : right;
}
static inline int64_t jg_divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}
static inline int64_t jg_round_up(int64_t value, int64_t step) {
    return jg_divide_up(value, step) * step;
}

/* The monotonic clock. */
static inline double jg_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}
