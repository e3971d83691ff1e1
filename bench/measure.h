/* Times one shape with jitgemm and with cuBLASLt, and checks both results. docs/performance.md has the method. */
#pragma once

#include "peer.h"
#include "runtime/runtime.h"

typedef struct bench {
    jitgemm_runtime *runtime;
    jg_stream stream;
    peer peer;
    uint64_t arena; /* at least measure_arena_bytes for every shape */
} bench;

typedef struct measurement {
    double floor_us, time_us;
    double peer_first_us, peer_best_us; /* 0 where cuBLASLt has no such GEMM */
    double first_call_ms;
    jg_outcome outcome;
    char fault[192]; /* whose result was wrong, and how; empty if both were right */
} measurement;

static inline double measurement_ratio(const measurement *result) {
    return result->peer_best_us / result->time_us;
}

int64_t measure_arena_bytes(const jg_key *key);

/* Takes a supported key that is not empty. */
jitgemm_status measure(bench *self, const jg_key *key, measurement *result, jg_error *error);
