/* The first candidate that served each key, whose order of summation the key keeps for the runtime's life. It outlives
 * the key's plans. Keys are canonical. Thread-safe. */
#pragma once

#include "choose/outcome.h"
#include "plan/candidate.h"

#include <pthread.h>

enum { JG_FIRSTS_SLOTS = 1 << 16, JG_MAX_FIRSTS = JG_FIRSTS_SLOTS / 4 * 3 };

typedef struct jg_first {
    jg_candidate candidate;
    jg_origin origin;
} jg_first;

/* To start empty, zero it and initialise the mutex. Only the entries that are in use take up memory. */
typedef struct jg_firsts {
    pthread_mutex_t mutex;
    int count;
    uint16_t slots[JG_FIRSTS_SLOTS]; /* 0, or an entry's place plus 1 */
    struct {
        uint64_t name;
        jg_first first;
    } entries[JG_MAX_FIRSTS];
} jg_firsts;

/* False if the key has none. */
bool jg_firsts_find(jg_firsts *firsts, const jg_key *key, const jg_device *device, jg_first *first);

/* Makes it the key's first, if there is room. If the key has one already, sets *first to that. */
void jg_firsts_add(jg_firsts *firsts, const jg_key *key, const jg_device *device, jg_first *first);

/* A hash by which a key on a device can be remembered. */
uint64_t jg_key_name(const jg_key *key, const jg_device *device);
