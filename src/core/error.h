/* A failure is a status for the program and a message for its user. */
#pragma once

#include "jitgemm.h"

typedef struct jg_error {
    char message[1024];
} jg_error;

__attribute__((cold, format(printf, 2, 3))) void jg_error_format(jg_error *error, const char *format, ...);

/* Sets the message and yields the status, for `return JG_FAIL(...)`. */
#define JG_FAIL(error, status, ...) (jg_error_format(error, __VA_ARGS__), (status))
#define JG_INVALID(error, ...) JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, __VA_ARGS__)
#define JG_UNSUPPORTED(error, ...) JG_FAIL(error, JITGEMM_UNSUPPORTED, __VA_ARGS__)
#define JG_FAIL_HOST_MEMORY(error) JG_FAIL(error, JITGEMM_OUT_OF_MEMORY, "out of host memory")
#define JG_FAIL_CANCELLED(error) JG_FAIL(error, JITGEMM_NOT_TUNED, "cancelled")

/* Passes a failure up. Only for functions that hold nothing at that point. */
#define JG_TRY(call)                                                                                                   \
    do {                                                                                                               \
        const jitgemm_status tried_status = (call);                                                                    \
        if (tried_status != JITGEMM_OK) return tried_status;                                                           \
    } while (0)
