/* Files in this folder are read by both the host's C and the kernels' C++, so they use no header and no typedef of
 * another folder. */
#pragma once

/* A tensor map has no type that is wider, so it counts a cf64 as two elements. */
enum { JG_WIDEST_MAPPED_BYTES = 8 };

/* One map serves every entry of an indirect matrix. It starts at address 0, and its third and fourth sides step through
 * all of memory, by 2 to these powers in bytes. So an entry's address makes two coordinates. */
enum { JG_FINE_STEP_LOG = 4, JG_COARSE_STEP_LOG = 34 };

/* The driver's CUtensorMap. */
typedef struct __attribute__((aligned(128))) jg_tensor_map {
    unsigned long long opaque[16];
} jg_tensor_map;
