/* Where NVRTC may be. */
#pragma once

#include <stddef.h>

/* An argz vector of names for dlopen. The caller frees `names`. */
typedef struct jg_places {
    char *names;
    size_t bytes;
} jg_places;

/* First an NVRTC that the process has loaded, then one in the Python packages that it has loaded from. Then the
 * loader's, the toolkit's, and those of Python's usual environments. */
jg_places jg_jit_list_places(void);
