/* The files of kernel_src/, as the build embedded them. */
#pragma once

#include "core/recipe.h"

enum { JG_MAX_SOURCE_FILES = 128 };

/* A source file and all that it includes, however indirectly. The compiler is given no other file, so a cubin cannot
 * depend on text that the hash leaves out. */
typedef struct jg_sources {
    int count;
    const char *paths[JG_MAX_SOURCE_FILES];
    const char *texts[JG_MAX_SOURCE_FILES];
} jg_sources;

/* The recipe's own file comes first. There are none if that file does not exist. */
void jg_sources_of(const jg_recipe *recipe, jg_sources *sources);
