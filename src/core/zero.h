#pragma once

#include <stddef.h>

/* memset to 0 for the path of a hit. Where the size is a constant, compilers inline a string instruction that is slow
 * to start, and this hides the size from them. */
void jg_zero(void *memory, size_t bytes);
