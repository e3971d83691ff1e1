/* cuBLASLt's scale factors, as jitgemm's. */
#pragma once

#include "preload/request.h"

/* `problem` has its sizes and matrices already. */
jg_obstacle jg_preload_translate_scales(const jg_request *request, jitgemm_problem *problem);
