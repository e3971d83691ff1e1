/* The kernels that serve calls other than products, and their launches. Each has one recipe for a GPU. */
#pragma once

#include "core/key.h"
#include "gpu/gpu.h"

#include <arguments/rows.h>
#include <arguments/weights.h>

typedef enum jg_helper { JG_PACK_KERNEL, JG_SORT_KERNEL, JG_GATHER_KERNEL, JG_COMBINE_KERNEL, JG_HELPERS } jg_helper;

jg_recipe jg_helper_recipe(jg_helper helper, const jg_device *device);

/* Whether a program that multiplies this key is likely to need the helper. */
bool jg_helper_goes_with(jg_helper helper, const jg_key *key);

jitgemm_status jg_pack_launch(jg_kernel *kernel, const jg_stream *stream, jg_pack_arguments job, jg_error *error);

jitgemm_status jg_sort_launch(jg_kernel *kernel, const jg_stream *stream, jg_sort_arguments job, jg_error *error);

jitgemm_status jg_gather_launch(jg_kernel *kernel, const jg_stream *stream, const jg_gather_arguments *job,
                                int64_t rows, jg_error *error);

jitgemm_status jg_combine_launch(jg_kernel *kernel, const jg_stream *stream, const jg_combine_arguments *job,
                                 int64_t tokens, jg_error *error);
