/* The cuBLAS that a caller would have reached without this library. A process may hold several, each with its own
 * handles and descriptors, and Python hides them from RTLD_NEXT, so each call site gets its own answer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef int (*jg_attribute_getter)(const void *descriptor, int attribute, void *value, size_t bytes, size_t *written);

typedef struct jg_cublas {
    const char *name;   /* of the function called */
    void *function;     /* the real one */
    size_t version;     /* as in 130100; 0 if the library does not tell, or lacks a getter below */
    bool is_own_caller; /* the call comes from within cuBLAS */

    /* For cuBLAS's functions */
    int (*get_stream)(void *handle, void **stream);
    int (*get_pointer_mode)(void *handle, int *mode);
    int (*get_math_mode)(void *handle, int *mode);
    int (*get_sm_count_target)(void *handle, int *count);

    /* For cuBLASLt's */
    jg_attribute_getter get_matmul_attribute, get_layout_attribute;
} jg_cublas;

/* `name` must be the same pointer on each call. NULL if the process has no such function. Only a site's first call
 * takes a lock, and the result lasts as long as the process. */
const jg_cublas *jg_preload_find_cublas(const char *name, const void *return_address);
