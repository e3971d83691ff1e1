/* The kernel that zeroes a family's counters, before each launch that has any. */
#pragma once

#include "core/launch.h"
#include "core/recipe.h"

jg_recipe jg_clear_recipe(void);
void jg_clear_describe_launch(uint64_t address, int bytes, jg_launch *launch);
