/* A compiler process: the command itself under a hidden name, which compiles one kernel at a time for its parent. They
 * talk over a stream socket that is the child's stdin. Both run the same file, so structs travel as their bytes. */
#pragma once

#include "core/error.h"
#include "core/recipe.h"

#define JG_COMPILER_PROCESS_COMMAND "compile-for-parent"

/* The child first sends one byte, to show that it has started. It then answers each request with a reply. */
typedef struct jg_compile_request {
    jg_cubin_id id;
    int driver_version;
} jg_compile_request;

typedef struct jg_compile_reply {
    jitgemm_status status;
    jg_cubin cubin; /* On success its image follows the reply. */
    jg_error error;
} jg_compile_reply;

/* Sends all the bytes. False if the other end is closed, which raises no SIGPIPE. */
bool jg_compiler_process_send(int channel, const void *data, size_t bytes);

/* Ends the process as soon as the parent's end of the socket closes, even during a compile. Returns only a failure. */
jitgemm_status jg_compiler_process_serve(jg_error *error);
