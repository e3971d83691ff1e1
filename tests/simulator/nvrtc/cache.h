/* What a test may read and set in the caching NVRTC, while nothing compiles. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct jg_nvrtc_cache {
    _Atomic int64_t calls;       /* to any function that can fail, so far */
    int64_t failing_call;        /* this one fails; 0 for none */
    const char *failed_function; /* once it has */
    bool refuses_all;            /* every compile ends with an error */
    _Atomic int64_t compiles;    /* whether or not the cache had them */
    _Atomic int64_t live_programs;
} jg_nvrtc_cache;

/* NULL unless JITGEMM_NVRTC names the caching one. */
static inline jg_nvrtc_cache *jg_nvrtc_cache_find(void) {
    const char *path = getenv("JITGEMM_NVRTC");
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    return library ? dlsym(library, "jitgemm_nvrtc_cache") : NULL;
}
