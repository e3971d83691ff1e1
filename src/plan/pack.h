/* Launches pack.cu, which packs weights on the GPU. */
#pragma once

#include "gpu/gpu.h"

#include <arguments/weights.h>

jg_recipe jg_pack_recipe(void);
jitgemm_status jg_pack_launch(jg_kernel *kernel, const jg_stream *stream, jg_pack_arguments job, jg_error *error);
