/* The kernel for problems whose product is zero: k is 0. */
#pragma once

#include "core/device.h"
#include "core/launch.h"
#include "core/problem.h"
#include "core/recipe.h"

jg_recipe jg_scale_recipe(const jg_key *key);
void jg_scale_describe_launch(const jg_problem *problem, const jg_device *device, jg_launch *launch);
