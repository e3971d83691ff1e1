#pragma once

#include "plan/finish.h"

#define jg_scale_recipe jg_finish_recipe
