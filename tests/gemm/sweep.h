/* Random problems on random candidates of every family. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct sweep_tally {
    int right, wrong; /* problems; a call that fails is wrong */
} sweep_tally;

/* JITGEMM_TEST_SEED, and JITGEMM_TEST_CANDIDATES: how many the whole sweep takes. Defaults suit the open device. */
uint64_t sweep_seed(void);
int sweep_candidate_count(void);

/* Whether A has this type, named as in a shape list, in the candidate with that number. */
bool sweep_has_type(int number, const char *name);

/* Runs several problems on the candidate that the seed and its number stand for, up to the first that fails,
 * which it names on stderr. */
void sweep_candidate(uint64_t seed, int number, sweep_tally *tally);
