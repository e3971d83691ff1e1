/* Which types and math modes go together. */
#pragma once

#include "core/problem.h"

/* Fails with UNSUPPORTED, listing what is supported, unless a family serves these types under this math mode. */
jitgemm_status jg_validate_support(const jg_key *key, jg_error *error);
