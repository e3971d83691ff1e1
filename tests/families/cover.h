/* A few proposals that between them show every value that is proposed for each compiled knob, in a small tile and in a
 * large one: whether a kernel keeps its sums in registers depends on both. */
#pragma once

#include "sample.h"

typedef struct keyed_candidate {
    jg_key key;
    jg_candidate candidate;
} keyed_candidate;

enum { MAX_COVER_SIZE = 64 };

/* Returns how many. */
int cover_family(const jg_family *family, const jg_device *device, keyed_candidate cover[MAX_COVER_SIZE]);
