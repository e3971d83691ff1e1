/* The unfused form of a problem: a family leaves the bare product in workspace, and interpreter.cu applies the
 * epilogue. It gives the fused form's bits more slowly, and a few cubins serve every epilogue and every kind of D. */
#pragma once

#include "core/family.h"

/* NULL if the key can be computed so. The functions below take only such. */
const char *jg_unfused_reject_reason(const jg_key *key, const jg_device *device);

/* Makes it the key of the bare product: the accumulators, aligned. Scales that the main loop applies stay. */
void jg_unfused_strip(jg_key *key);

int64_t jg_unfused_bytes(const jg_key *key);
double jg_unfused_estimate_us(const jg_key *key, const jg_device *device);
jg_recipe jg_unfused_recipe(const jg_key *key);

/* Describes the interpreter's launch, and then makes the problem its bare product, at `target`. */
void jg_unfused_split(jg_problem *problem, uint64_t target, jg_launch *launch);
