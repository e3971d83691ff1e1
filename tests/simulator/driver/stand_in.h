/* What a test may read and set in the stand-in driver, between calls into it. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct jg_stand_in {
    int64_t calls;               /* to any function, so far */
    int64_t failing_call;        /* this one fails; 0 for none */
    const char *failed_function; /* once it has */

    int64_t memory_bytes; /* of all devices together. Starts as JITGEMM_SIM_MEMORY_MIB. */
    bool busy;            /* queries of streams and events say that their work is not done */
    bool time_sliced;     /* every fifth launch lasts far longer, as beside another process */

    /* Unless launch_us is 0, every launch lasts that long. PDL then adds the second figure behind a launch of the same
     * kernel, and the third behind another's. */
    double launch_us, chained_pdl_us, spaced_pdl_us;

    /* Kernels whose recipes hold this text are refused, or compute nothing; NULL for none. */
    const char *unloadable, *unlaunchable, *idle;

    int64_t allocated_bytes, peak_allocated_bytes;
    int64_t live_objects; /* allocations, modules, streams, events and graphs */
    int64_t loads, launches, timings;
    int64_t last_blocks; /* of the last launch */
    int64_t waits;       /* calls that can wait for running kernels: loads, unloads, frees and synchronisations */
} jg_stand_in;

/* NULL if the driver on the library path is not the stand-in. */
static inline jg_stand_in *jg_stand_in_find(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    return library ? (jg_stand_in *)dlsym(library, "jitgemm_stand_in") : NULL;
}
