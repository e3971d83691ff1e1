/* Ranks the kernels that need no compile: the ready ones, and those in memory. It takes microseconds, where ranking all
 * proposals takes milliseconds. Thread-safe. */
#pragma once

#include "plan/kernels.h"
#include "plan/propose.h"

#include <pthread.h>

enum { JG_AT_HAND_KINDS = 256 };

/* Which kernels suit a key does not depend on its sizes, so the answer is kept for each kind of key. To start, zero it,
 * set `kernels` and initialise the mutex. */
typedef struct jg_at_hand {
    jg_kernels *kernels;
    pthread_mutex_t mutex;
    struct jg_kind *kinds[JG_AT_HAND_KINDS]; /* by their hash; a newcomer takes the place */
} jg_at_hand;

void jg_at_hand_destroy(jg_at_hand *at_hand);

enum { JG_MAX_OFFERS = 8 };

/* The candidates with the best corrected estimates, one for each kernel, best first. */
typedef struct jg_offers {
    int count;
    jg_candidate candidates[JG_MAX_OFFERS];
    double estimates_us[JG_MAX_OFFERS];
    bool has_ready;      /* a ready kernel was among those ranked */
    int own_ready_count; /* the ready kernels that take this kind of key whole, with no pass before or after */
} jg_offers;

/* Gives up to `most`, and none if any knob is forced. */
void jg_at_hand_rank(jg_at_hand *at_hand, const jg_wanted *wanted, int most, jg_offers *offers);
