/* The cuBLAS that a caller would have reached without this library. A process may hold several, each with its own
 * handles and descriptors, and Python hides them from RTLD_NEXT, so each call site gets its own answer. */
#pragma once

#include "preload/abi.h"

#include <stdbool.h>
#include <stddef.h>

typedef int (*jg_attribute_getter)(const void *descriptor, int attribute, void *value, size_t bytes, size_t *written);

typedef struct jg_cublas {
    const char *name;    /* of the function called */
    void *function;      /* the one that the caller would have reached, which may be a stub of the program's */
    void *real_function; /* cuBLAS's own, if that is known; else the same */
    size_t version;      /* as in 130100; 0 if the library does not tell, or lacks a getter below */
    bool is_own_caller;  /* the call comes from within cuBLAS */

    /* For cuBLAS's functions */
    int (*get_stream)(void *handle, void **stream);
    int (*get_pointer_mode)(void *handle, int *mode);
    int (*get_math_mode)(void *handle, int *mode);
    int (*get_sm_count_target)(void *handle, int *count);

    /* For cuBLASLt's */
    jg_attribute_getter get_matmul_attribute, get_layout_attribute;
    jg_attribute_getter get_algorithm_attribute, get_preference_attribute; /* may be NULL */
} jg_cublas;

/* `name` must be the same pointer on each call. NULL if the process has no such function. Only a site's first call
 * takes a lock, and the result lasts as long as the process. */
const jg_cublas *jg_preload_find_cublas(const char *name, const void *return_address);

/* How many of this thread's calls are with cuBLAS now. */
extern _Thread_local int jg_preload_forwarding_depth;

/* Whatever cuBLAS calls while it has a call is its own business. */
static inline bool jg_preload_is_inner_call(const jg_cublas *cublas) {
    return jg_preload_forwarding_depth || cublas->is_own_caller;
}

/* Starts an interposed function, by declaring `cublas`. */
#define JG_FIND_CUBLAS(cublas)                                                                                         \
    const jg_cublas *cublas = jg_preload_find_cublas(__func__, __builtin_return_address(0));                           \
    if (!(cublas)) return JG_CUBLAS_STATUS_NOT_INITIALIZED

/* Declares `status`, as the result of passing on the call of `name`, whose arguments follow. A stub that looks the
 * function up among the global symbols calls this library again, and must then reach cuBLAS itself. */
#define JG_FORWARD(status, cublas, name, ...)                                                                          \
    __typeof__(name) *next = jg_preload_forwarding_depth++ ? (cublas)->real_function : (cublas)->function;             \
    const int status = next(__VA_ARGS__);                                                                              \
    --jg_preload_forwarding_depth
