/* Shapes from what users give: sizes, shape lists, recorded calls and models. docs/shapes.md has the formats. */
#pragma once

#include "shapes/list.h"

/* Appends the rows and calls of a file, or of stdin for "-", in order. A folder stands for its config.json. A model
 * takes its workload from `defaults`, which may be NULL. Bad input is INVALID_ARGUMENT, with the file, the line and the
 * cause. */
jitgemm_status jg_shapes_read(jg_shapes *shapes, const char *path, const jg_shape_defaults *defaults, jg_error *error);

/* Whether `text` is meant as sizes, well formed or not, rather than as a file's name. */
bool jg_shapes_is_sizes(const char *text);

/* Appends the shape written as "MxNxK". */
jitgemm_status jg_shapes_parse(jg_shapes *shapes, const char *text, const jg_shape_defaults *defaults, jg_error *error);
