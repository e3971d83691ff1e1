/* The ready kernels that tools/ready/embed.c has compiled. Each is a frame of zstd. */
#include "jit/ready.h"

#include <zstd.h>

#include "ready_kernels.inc"

__asm__(".pushsection .rodata\n"
        "jg_ready_packed:\n"
        ".incbin \"" JG_PACKED_PATH "\"\n"
        ".popsection");
extern const unsigned char jg_ready_packed[] __attribute__((visibility("hidden")));

static bool unpack(const jg_ready_kernel *kernel, void *image) {
    return ZSTD_decompress(image, kernel->image_bytes, jg_ready_packed + kernel->packed_offset, kernel->packed_bytes) ==
           kernel->image_bytes;
}

const jg_ready_set jg_ready = {READY_ARCH, READY_COMPILER, kernels, JG_COUNT(kernels), unpack};
