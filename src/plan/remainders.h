/* The constants of the Chinese remainder theorem, for each count of moduli from the fewest on. */
#pragma once

#include <arguments/emulation.h>

typedef struct jg_remainders {
    jg_remainder_table tables[JG_MODULUS_COUNTS];
    float log_norms[JG_MODULUS_COUNTS]; /* two channels of at most this norm have a sum that the moduli can tell */
} jg_remainders;

/* Computed at the first call. Thread-safe. */
const jg_remainders *jg_remainders_get(void);
