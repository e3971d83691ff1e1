/* The variables that the preload library reads itself: its own, and those by which users steer CUDA and cuBLAS. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct jg_environment {
    bool allows_tf32;
    bool emulates_f32, emulates_f64; /* as if every call in that precision had an emulated compute type */
    bool loads_eagerly;              /* the program relies on no module being loaded once its kernels run */
    bool wants_batch_invariance;     /* of all calls */
    size_t default_workspace_bytes; /* the largest buffer of a handle that was given none; SIZE_MAX if cuBLAS chooses */
    bool names_gpus;                /* the user has said whether to serve all GPUs */
    bool names_mode;                /* and when to tune */
    bool is_strict;                 /* jitgemm leaves the sizes that it has no choice for to cuBLAS */
} jg_environment;

/* As it was at the first call. */
const jg_environment *jg_preload_environment(void);

/* Whether the variable is set to anything but a word for "off". */
bool jg_preload_is_switched_on(const char *name);
