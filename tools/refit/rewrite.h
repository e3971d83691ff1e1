/* Writes constants back into the initialisers of the `fitted` structs. */
#pragma once

#include "refit/constants.h"

/* Replaces the number of each constant that has left its initial value, and no other text, in the repository at
 * `root`. If a file there cannot be read, or no longer has the initial values, it fails before it writes any. */
jitgemm_status jg_rewrite_sources(const jg_constants *constants, const char *root, jg_error *error);
