/* The ready kernels that tools/ready/embed.c has compiled. Each is a frame of zstd, and their dictionary comes first.
 */
#include "jit/ready.h"

#include <zstd.h>

#include "ready_kernels.inc"

__asm__(".pushsection .rodata\n"
        "jg_ready_packed:\n"
        ".incbin \"" JG_PACKED_PATH "\"\n"
        ".popsection");
extern const unsigned char jg_ready_packed[] __attribute__((visibility("hidden")));

static bool unpack(const jg_ready_kernel *kernel, void *image) {
    ZSTD_DCtx *unpacker = ZSTD_createDCtx();
    if (!unpacker) return false;
    const size_t bytes =
        ZSTD_decompress_usingDict(unpacker, image, kernel->image_bytes, jg_ready_packed + kernel->packed_offset,
                                  kernel->packed_bytes, jg_ready_packed, READY_DICTIONARY_BYTES);
    ZSTD_freeDCtx(unpacker);
    return bytes == kernel->image_bytes;
}

const jg_ready_set jg_ready = {READY_ARCH, READY_COMPILER, kernels, JG_COUNT(kernels), unpack};
