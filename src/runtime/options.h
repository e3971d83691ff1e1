/* A runtime's options, once the environment and the defaults have had their say. */
#pragma once

#include "core/settings.h"

typedef struct jg_options {
    jitgemm_log_level log;
    const char *db; /* the caller's or the environment's string; NULL for the default */
    jg_settings forced;
    jitgemm_effort effort;
    int budget_ms;
    int64_t workspace_limit_bytes;
} jg_options;

/* `given` may be NULL. A bad value is an INVALID_ARGUMENT that names its field or variable. */
jitgemm_status jg_options_resolve(const jitgemm_options *given, jg_options *options, jg_error *error);
