/* Facts about element types. */
#pragma once

#include "core/base.h"
#include "jitgemm.h"

bool jg_type_is_valid(jitgemm_type type);

/* The lower-case name, or NULL if `type` is none. */
const char *jg_type_name(jitgemm_type type);

/* The type with that name in any letter case, or 0. */
jitgemm_type jg_type_named(const char *name);

/* These take valid types only. */
int jg_type_bits(jitgemm_type type);
int jg_type_bytes(jitgemm_type type); /* rounded up */
bool jg_type_is_integer(jitgemm_type type);
jitgemm_type jg_type_of_sums(jitgemm_type input);
