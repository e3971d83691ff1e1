/* Times one shape with jitgemm, its peer and any other build or preload library, and checks all results.
 * docs/performance.md has the method. */
#pragma once

#include "build.h"
#include "preloaded.h"
#include "runtime/runtime.h"

/* The ways in which calls follow each other. Spaced calls each come behind a small plain kernel, as in a model. Eager
 * ones are in no graph, so the host's time counts where it is the longer. */
typedef enum way { BACK_TO_BACK, SPACED, EAGER, WAYS } way;

typedef struct bench {
    bool is_timed[WAYS];
    bool times_long_calls_once; /* what lies between two calls is under 1% of those, so their ways agree */
    build ours;                 /* open */
    build other;                /* zeroed if there is none */
    preloaded preloaded;        /* likewise; it takes the other build's place */
    jg_stream stream;
    lt_library lt;
    jg_spacer spacer;
    uint64_t arena;           /* with room for the rotation of every shape */
    uint64_t large_workspace; /* 0 unless a shape can use more than that of `lt` */
} bench;

/* What jitgemm is compared with. */
typedef enum rival { PEER_BEST, PEER_FIRST, OTHER_BUILD, RIVALS } rival;

typedef struct measurement {
    way way;
    bool is_timed;
    double floor_us, time_us;
    double spacer_us;         /* what has been taken off each time of spaced calls */
    double rivals_us[RIVALS]; /* 0 for those that do not run the shape */
    double extra_bytes_us;    /* the part of the peer's times that is reckoned, not measured */
    const char *peer_name;    /* of the best; or "" */
    double first_call_ms;
    jg_outcome outcome;
    char fault[224]; /* whose result was wrong, and how; empty if all were right */
} measurement;

/* Above 1 where jitgemm is faster, and 0 without that rival. */
static inline double measurement_ratio(const measurement *result, rival which) {
    return result->rivals_us[which] / result->time_us;
}

/* Takes a supported key that is not empty. Gives a result for each way that is timed, all from one choice of kernel. */
jitgemm_status measure(bench *self, const jg_key *key, measurement results[WAYS], jg_error *error);
