/* What planning needs to know about a GPU. A plain value, so that tuning for an absent GPU takes the same path. */
#pragma once

#include "core/base.h"
#include "core/error.h"

enum { JG_MAX_CLUSTER_BLOCKS = 8, JG_OLDEST_SM = 80 };
enum { JG_RESERVED_SHARED_BYTES = 1024 }; /* of an SM's shared memory, which the driver takes for each block */

typedef struct jg_device {
    char name[96]; /* as the driver gives it */
    char arch[12]; /* the compiler's target, as in "sm_90a" */
    int sm;        /* 10 * major + minor */
    int sm_count;
    int shared_bytes_per_block; /* with opt-in */
    int shared_bytes_per_sm;
    int64_t l2_bytes;

    double sm_flops_per_us;      /* dense 16-bit tensor-core peak of one SM */
    double f32_share, f64_share; /* of that, which plain f32 and f64 reach */
    double memory_bytes_per_us;  /* peak */

    /* By cluster size: how many clusters run at once when each block fills an SM. An estimate, until a loaded kernel
     * lets the driver say. Only speed may depend on it. */
    int resident_clusters[JG_MAX_CLUSTER_BLOCKS + 1];
} jg_device;

/* Given what the driver reports (name, sm, sm_count, shared memory and L2), fills in the rest. */
void jg_device_complete(jg_device *device);

/* Makes it the part of the GPU that has so many SMs, if that is not all. A part has a name of its own, so that its
 * times are never stored as the whole GPU's. */
void jg_device_partition(jg_device *device, int sm_count);

/* The number in a target such as "sm_90a", or 0 if it has none. */
long jg_arch_sm(const char *arch);

/* The facts of the known GPU with this name, or else of the one that stands for this architecture. False if none can.
 */
bool jg_device_of_stored(const char *name, const char *arch, jg_device *device);

/* The facts of a GPU by a short name such as "h100", in any letter case. The error lists those names. */
jitgemm_status jg_device_named(const char *name, jg_device *device, jg_error *error);
