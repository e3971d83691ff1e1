/* From a Hugging Face config.json to a model's shapes. */
#pragma once

#include "shapes/list.h"
#include "shapes/records.h"

/* Appends the shapes of the model whose config starts at the current line. */
jitgemm_status jg_huggingface_read(jg_records *records, jg_shapes *shapes, const jg_shape_defaults *defaults,
                                   jg_error *error);
