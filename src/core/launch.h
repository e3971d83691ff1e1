/* One kernel launch as a plain value, which can be described without a driver. */
#pragma once

#include "core/base.h"

#include <stdalign.h>
#include <string.h>

enum { JG_MAX_TENSOR_MAPS = 11, JG_MAX_ARGUMENT_BYTES = 2304, JG_WORKSPACE_ALIGN_BYTES = 256 };
#define JG_DEFAULT_WORKSPACE_BYTES (256 * JG_MIB)

/* A tiled tensor map of three or four sides, innermost first, that reads zeros outside its extents. It has no padding,
 * so that it compares as bytes. */
typedef struct jg_tensor_map_request {
    size_t argument_offset; /* where in the kernel's argument the encoded map belongs */
    uint64_t address;
    int operand, element_bytes;
    uint64_t extents[4]; /* the last is 0 if there are three */
    uint64_t stride_bytes[3];
    uint32_t box[2];        /* elements; the other sides are 1 */
    int swizzle_bytes;      /* 32, 64 or 128; 16 for none */
    int16_t rounds_to_tf32; /* as it loads, to nearest even */
    int16_t fetches_ahead;  /* L2 takes the next 128 bytes of a line from memory too */
} jg_tensor_map_request;

typedef struct jg_launch {
    alignas(128) unsigned char argument[JG_MAX_ARGUMENT_BYTES]; /* the one struct that the kernel takes */
    jg_tensor_map_request maps[JG_MAX_TENSOR_MAPS];
    int argument_bytes, map_count;
    int blocks, threads; /* both along x */
    int cluster_blocks;  /* 0 or 1 for no cluster */
    int shared_bytes;
    bool uses_pdl;     /* may start before the stream's previous kernel ends; sm_90 and later */
    int counter_bytes; /* at the start of the workspace, which must be zero when the kernel starts */
    int lap_tiles;     /* if not 0, the argument starts with a schedule, of which each launch takes so many tiles */
} jg_launch;

/* One with no maps, cluster or shared memory. Clearing the rest of the struct would only cost time. */
static inline void jg_launch_plainly(jg_launch *launch, int blocks, int threads, const void *argument, size_t bytes) {
    memcpy(launch->argument, argument, bytes);
    launch->argument_bytes = (int)bytes;
    launch->blocks = blocks;
    launch->threads = threads;
    launch->map_count = launch->cluster_blocks = launch->shared_bytes = launch->counter_bytes = launch->lap_tiles = 0;
    launch->uses_pdl = false;
}

/* Copies the parts that are in use, from the bytes of a launch at any alignment. */
static inline void jg_launch_copy(jg_launch *launch, const unsigned char *source) {
    const size_t rest = offsetof(jg_launch, argument_bytes);
    memcpy((unsigned char *)launch + rest, source + rest, sizeof *launch - rest);
    memcpy(launch->argument, source, (size_t)launch->argument_bytes);
    memcpy(launch->maps, source + offsetof(jg_launch, maps), (size_t)launch->map_count * sizeof launch->maps[0]);
}

/* Copies a value into a field of the argument, which is a struct of `type`. */
#define JG_SET_ARGUMENT(launch, type, field, value)                                                                    \
    do {                                                                                                               \
        const __typeof__(((type *)0)->field) copy_ = (value);                                                          \
        memcpy((launch)->argument + offsetof(type, field), &copy_, sizeof copy_);                                      \
    } while (0)
