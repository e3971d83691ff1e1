/* What every interposed function does: serve the call, or pass it on. */
#pragma once

#include "preload/cublas.h"
#include "preload/request.h"

/* Fills in `request` from one function's arguments, and from the handle or descriptors among them. */
typedef jg_obstacle (*jg_request_reader)(const jg_cublas *cublas, const void *arguments, jg_request *request);

/* False if the call is still cuBLAS's to make. Otherwise *status is its result. */
bool jg_preload_serve(const jg_cublas *cublas, jg_request_reader read, const void *arguments, int *status);

/* Tells that the program has made a handle in the current context. One that loads eagerly gets its kernels now. */
void jg_preload_note_new_handle(const jg_cublas *cublas);

/* The body of the interposed GEMM `name`, whose parameters follow. */
#define JG_SERVE_OR_FORWARD(name, read, arguments, ...)                                                                \
    JG_FIND_CUBLAS(cublas);                                                                                            \
    int served_status;                                                                                                 \
    if (jg_preload_serve(cublas, read, arguments, &served_status)) return served_status;                               \
    JG_FORWARD(status, cublas, name, __VA_ARGS__);                                                                     \
    return status
