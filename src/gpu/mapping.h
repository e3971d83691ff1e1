/* GPU memory that any thread can give back at once. cuMemFree would wait for every running kernel, and hold up the
 * other threads' launches meanwhile. Private to src/gpu. */
#pragma once

#include "gpu/driver.h"

typedef struct jg_mapping {
    CUdeviceptr address;
    int64_t bytes; /* whole pages of the GPU */
} jg_mapping;

/* Every failure is OUT_OF_MEMORY, that of a GPU without mappings too. */
jitgemm_status jg_mapping_create(CUdevice device, int64_t bytes, jg_mapping *mapping, jg_error *error);

/* All work on the memory must be done. It needs no context. */
void jg_mapping_destroy(const jg_mapping *mapping);
