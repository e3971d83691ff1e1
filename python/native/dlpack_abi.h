/* The parts of DLPack's binary interface, major version 1, that the extension reads. */
#pragma once

#include <stdint.h>

enum { JG_DLPACK_MAJOR = 1, JG_DLPACK_READ_ONLY = 1 };

typedef struct jg_dl_tensor {
    void *data;
    int32_t device_type, device;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL for a packed row-major array */
    uint64_t offset_bytes;
} jg_dl_tensor;

/* What a capsule named "dltensor_versioned" holds. One named "dltensor" starts with the tensor itself. */
typedef struct jg_dl_versioned {
    uint32_t major, minor;
    void *owner, *deleter;
    uint64_t flags;
    jg_dl_tensor tensor;
} jg_dl_versioned;

/* The functions of an array type's __dlpack_c_exchange_api__. Each returns 0, or sets a Python exception. */
typedef struct jg_dl_exchange {
    uint32_t major, minor;
    void *older, *allocate, *export_owned, *import_owned;
    int (*view)(void *array, jg_dl_tensor *tensor);
    int (*current_stream)(int32_t device_type, int32_t device, void **stream);
} jg_dl_exchange;
