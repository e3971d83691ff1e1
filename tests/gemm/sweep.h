/* Random problems on random candidates of every family, on a real GPU beside a kernel of scattered stores. */
#pragma once

#include <stdint.h>

typedef struct sweep_tally {
    int right, wrong; /* problems; a call that fails is wrong */
} sweep_tally;

/* JITGEMM_TEST_SEED, and JITGEMM_TEST_CANDIDATES: how many the whole sweep takes. Defaults suit the open device. */
uint64_t sweep_seed(void);
int sweep_candidate_count(void);

/* A filter is words with commas between them, all of which a candidate must meet: "plain" or "fused", a family, a
 * feature, or A's type as in a shape list. This one is JITGEMM_TEST_ONLY, or empty. */
const char *sweep_filter(void);

/* The first candidate from `first` on that passes the filter, or -1 if none seems to. */
int sweep_next(uint64_t seed, int first, const char *filter);

/* Runs several problems on the candidate that the seed and its number stand for, up to the first that fails,
 * which it names on stderr. */
void sweep_candidate(uint64_t seed, int number, sweep_tally *tally);
