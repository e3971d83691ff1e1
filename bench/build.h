/* A build of jitgemm as a contender: the one that is linked in, or another one's shared library. Both are called
 * through the public API alone, where an earlier release accepts longer structs as long as the new fields are off. */
#pragma once

#include "lt.h"

typedef struct build {
    const char *name;
    jitgemm_options options;

    /* For the caller to set. Split products may take all of it, and the others LT_WORKSPACE_BYTES. */
    uint64_t workspace;
    int64_t workspace_bytes;

    __typeof__(jitgemm_open) *open;
    __typeof__(jitgemm_close) *close;
    __typeof__(jitgemm_gemm) *gemm;
    __typeof__(jitgemm_last_error) *last_error;
    __typeof__(jitgemm_epilogue_create) *epilogue_create; /* both NULL in a release without epilogue programs */
    __typeof__(jitgemm_epilogue_destroy) *epilogue_destroy;

    /* While it is open. The last epilogue is kept, since a program parses its text only once. */
    jitgemm_runtime *runtime;
    struct build_epilogue {
        jg_program program;
        jitgemm_epilogue *parsed;
    } * last_epilogue;
} build;

/* Both keep the strings that they are given. The library stays loaded until the process ends. */
build build_linked(const jitgemm_options *options);
jitgemm_status build_load(build *self, const char *library, const jitgemm_options *options, jg_error *error);

jitgemm_status build_open(build *self, jg_error *error);
void build_close(build *self); /* a build that is not open, or is zeroed, is allowed */

contender build_enter(const build *self, const jg_rotation *operands, const jg_stream *stream);
