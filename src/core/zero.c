#include "core/zero.h"

#include <string.h>

void jg_zero(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
}
