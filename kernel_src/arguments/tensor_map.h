/* Files in this folder are read by both the host's C and the kernels' C++, so they use no header and no typedef of
 * another folder. */
#pragma once

/* A tensor map has no type that is wider, so it counts a cf64 as two elements. */
enum { JG_WIDEST_MAPPED_BYTES = 8 };

/* One map serves every entry of an indirect matrix. Its third and fourth sides step through all 64 bits of address, by
 * 2 to these powers in bytes, so an entry's distance from the base makes two coordinates. The base must be readable,
 * since TMA touches it for each line that it fills with zeros. It lies at the array of pointers. */
enum { JG_FINE_STEP_LOG = 4, JG_COARSE_STEP_LOG = 34 };
#define JG_INDIRECT_MAP_BASE(array) ((array) / 256 * 256)

/* The driver's CUtensorMap. */
typedef struct __attribute__((aligned(128))) jg_tensor_map {
    unsigned long long opaque[16];
} jg_tensor_map;
