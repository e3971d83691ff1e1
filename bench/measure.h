/* Times one shape with jitgemm and with its peer, and checks both results. docs/performance.md has the method. */
#pragma once

#include "lt.h"
#include "runtime/runtime.h"

typedef struct bench {
    jitgemm_runtime *runtime;
    jg_stream stream;
    lt_library lt;
    uint64_t arena; /* with room for the rotation of every shape */
} bench;

typedef struct measurement {
    double floor_us, time_us;
    double peer_first_us, peer_best_us; /* 0 where there is no peer */
    const char *peer_name;              /* of the best; or "" */
    double first_call_ms;
    jg_outcome outcome;
    char fault[224]; /* whose result was wrong, and how; empty if both were right */
} measurement;

static inline double measurement_ratio(const measurement *result) {
    return result->peer_best_us / result->time_us;
}

/* Takes a supported key that is not empty. */
jitgemm_status measure(bench *self, const jg_key *key, measurement *result, jg_error *error);
