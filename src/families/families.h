/* The list of kernel families. The first accepts every supported problem on every supported GPU. */
#pragma once

#include "core/family.h"

extern const jg_family *const jg_families[];
extern const int jg_family_count;

int jg_family_place(const jg_family *family); /* in the list */

/* NULL if there is none of that name. */
const jg_family *jg_family_named(const char *name);

/* Whether a family is written for the GPU's architecture alone. */
bool jg_families_are_native(const jg_device *device);

/* The least that any kernel could take: a microsecond, plus the longer of the operations at the datasheet's peak and
 * the operands' bytes at the memory's. */
double jg_floor_us(const jg_key *key, const jg_device *device);

/* The tensor cores' time for the narrow products that emulate one of f32 or f64. */
double jg_emulated_peak_us(const jg_key *key, const jg_device *device);

/* A quick bound on the estimates of kernels whose tiles have so many channels of A and B, each multicast to so many
 * `readers`, where K is cut into `parts`; or for 0, in any way. Few estimates are below it. */
double jg_least_us(const jg_key *key, const jg_device *device, const int channels[2], const int readers[2], int parts);
