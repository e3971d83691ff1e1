/* What every interposed function does: serve the call, or pass it on. */
#pragma once

#include "preload/cublas.h"
#include "preload/request.h"

/* Fills in `request` from one function's arguments, and from the handle or descriptors among them. */
typedef jg_obstacle (*jg_request_reader)(const jg_cublas *cublas, const void *arguments, jg_request *request);

/* False if the call is still cuBLAS's to make. Otherwise *status is its result. */
bool jg_preload_serve(const jg_cublas *cublas, jg_request_reader read, const void *arguments, int *status);

/* While cuBLAS has a call, whatever it calls in turn is its own business. */
extern _Thread_local int jg_preload_forwarding_depth;

/* The body of the interposed function `name`, whose parameters follow. */
#define JG_SERVE_OR_FORWARD(name, read, arguments, ...)                                                                \
    const jg_cublas *cublas = jg_preload_find_cublas(__func__, __builtin_return_address(0));                           \
    int status = JG_CUBLAS_STATUS_NOT_INITIALIZED;                                                                     \
    if (cublas && !jg_preload_serve(cublas, read, arguments, &status)) {                                               \
        ++jg_preload_forwarding_depth;                                                                                 \
        status = ((__typeof__(name) *)cublas->function)(__VA_ARGS__);                                                  \
        --jg_preload_forwarding_depth;                                                                                 \
    }                                                                                                                  \
    return status
