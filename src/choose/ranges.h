/* Notices when sizes keep changing, and bounds what a runtime tunes. Keys are canonical. Thread-safe.
 *
 * Each size of each kind of problem may take JG_EXACT_VALUES values. Past those, a key with a new value stands on a
 * ladder: it is rounded up to a rung, and only rungs are tuned. */
#pragma once

#include "core/sizes.h"

#include <pthread.h>

enum {
    JG_EXACT_VALUES = 32,
    JG_RUNGS_PER_OCTAVE = 4, /* where one size changes; where several do, the rungs are powers of two */
    JG_FULL_SEARCHES_PER_LINE = 12,
    JG_MAX_SEARCHES = 1024,
    JG_MAX_COARSE_SEARCHES = 128,
    JG_RANGE_TALLIES = 16384,
};

typedef struct jg_ranges {
    pthread_mutex_t mutex;
    int searches, coarse_searches, tally_count;
    struct {
        uint64_t name;
        int count;
    } tallies[JG_RANGE_TALLIES];
} jg_ranges;

/* What is tuned for a key that has no choice. */
typedef struct jg_target {
    jg_key key;
    int changing_sizes; /* 0 if the key is no rung, and so is the one that was given */
} jg_target;

/* Notes the key's values. A key gets the same target again, until more sizes begin to change. */
jg_target jg_ranges_target(jg_ranges *ranges, const jg_key *key);

/* Whether the bounds allow a search. */
bool jg_ranges_allow(jg_ranges *ranges, const jg_target *target);

/* Counts a search, and tells whether it should be a frugal one: that of a rung, or of one of many keys that differ in
 * one size alone. */
bool jg_ranges_count_search(jg_ranges *ranges, const jg_target *target);
