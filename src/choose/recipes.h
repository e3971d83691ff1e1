/* The kernels behind a choice. Pure. */
#pragma once

#include "core/choice.h"
#include "plan/candidate.h"
#include "tune/tuner.h"

/* Settings are only hints until they have passed the family's table and its rules for this canonical key. */
bool jg_settings_are_legal(const jg_settings *settings, const jg_key *key, const jg_device *device,
                           jg_candidate *candidate);

/* Lists all that serves every call with this key: the kernel for alpha = 0, the winner's and the fallback's. Then come
 * the JG_TOOL_KERNELS that tuning another key needs. Returns how many there are. */
enum { JG_MAX_CHOICE_RECIPES = 1 + 2 * JG_MAX_PLAN_KERNELS + JG_TOOL_KERNELS };
int jg_choice_recipes(const jg_choice *choice, const jg_key *key, const jg_device *device,
                      jg_recipe recipes[JG_MAX_CHOICE_RECIPES]);
