#include "jit/ready.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int jg_ready_find_all(const char *arch, const char *start, const jg_ready_kernel **first) {
    if (jg_ready.count == 0 || strcmp(arch, jg_ready.arch) != 0) return 0;
    int low = 0;
    for (int high = jg_ready.count; low < high;) {
        const int middle = (low + high) / 2;
        if (strcmp(jg_ready.kernels[middle].recipe, start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const size_t length = strlen(start);
    int end = low;
    while (end < jg_ready.count && strncmp(jg_ready.kernels[end].recipe, start, length) == 0) ++end;
    *first = jg_ready.kernels + low;
    return end - low;
}

const jg_ready_kernel *jg_ready_find(const char *arch, const jg_recipe *recipe) {
    const jg_ready_kernel *first;
    return jg_ready_find_all(arch, recipe->text, &first) && strcmp(first->recipe, recipe->text) == 0 ? first : NULL;
}

bool jg_ready_cubin(const jg_cubin_id *id, jg_cubin *cubin) {
    const jg_ready_kernel *kernel = jg_ready_find(id->arch, &id->recipe);
    void *image = kernel ? malloc(kernel->image_bytes) : NULL;
    if (!image || !jg_ready.unpack(kernel, image)) {
        free(image);
        return false;
    }
    *cubin =
        (jg_cubin){*id, image, kernel->image_bytes, .registers = kernel->registers, .spill_bytes = kernel->spill_bytes};
    snprintf(cubin->compiler, sizeof cubin->compiler, "%s", jg_ready.compiler);
    return true;
}
