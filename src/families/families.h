/* The list of kernel families. The first accepts every supported problem on every supported GPU. */
#pragma once

#include "core/family.h"

extern const jg_family *const jg_families[];
extern const int jg_family_count;

/* NULL if there is none of that name. */
const jg_family *jg_family_named(const char *name);
