/* Files in this folder are read by both the host's C and the kernels' C++, so they use no header and no typedef of
 * another folder. */
#pragma once

/* The driver's CUtensorMap. */
typedef struct __attribute__((aligned(128))) jg_tensor_map {
    unsigned long long opaque[16];
} jg_tensor_map;
