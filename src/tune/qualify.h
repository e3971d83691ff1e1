/* Checks and times each contender of a heat alone, as its cubins arrive. Private to src/tune. */
#pragma once

#include "tune/tuning.h"

/* Afterwards each contender of the heat has a time or is dropped, unless the search ran out of time. */
jitgemm_status jg_qualify_heat(jg_tuning *t, jg_error *error);

/* Lists the kernels that the heat needs, once each, and returns how many. */
int jg_qualify_recipes(const jg_tuning *t, jg_recipe recipes[JG_MAX_HEAT_RECIPES]);
