/* The emulated form of a product with JITGEMM_MATH_SPLIT: f32 as three products of f16, and f64 as 14 to 16 products of
 * bytes (Ozaki scheme II). It is launched for one batch entry at a time, as these kernels:
 *
 *   measure.cu, judge.cu   decide on the GPU whether slices can hold the data
 *   slice.cu               cuts the inputs into workspace, or else copies them there
 *   the family's           multiplies the slices; for f32 with the epilogue
 *   reconstruct.cu         for f64, joins the residues and applies the epilogue
 *   the native kernel      multiplies the copies
 *
 * The judge's verdict leaves either the last or the two before it with nothing to do. Keys here are canonical, and
 * everything is pure. */
#pragma once

#include "core/family.h"

/* NULL if the key can be emulated. Unless they say otherwise, the functions below take only such. */
const char *jg_emulation_reject_reason(const jg_key *key);

/* About how many times as fast as a native product it is, whatever the alignments and the epilogue. It takes any key,
 * and is 0 for one that cannot be emulated. */
double jg_emulation_gain(const jg_key *key, const jg_device *device);

/* ---- Parts ---- */

/* The workspace of a part. */
int64_t jg_emulation_bytes(const jg_key *key, jg_block part);

/* False if the part would become so small that a kernel without workspace is faster. */
bool jg_emulation_halve(const jg_key *key, jg_block *part);

/* The workspace with which candidates are estimated and timed. For f32 that is within the default, and more only helps.
 * For f64 it is all that a call can use, since without it a native kernel serves at its usual speed. It takes any
 * key, and is 0 for one that cannot be emulated. */
int64_t jg_emulation_assumed_bytes(const jg_key *key);

/* The part that is launched where workspace is no limit. */
jg_block jg_emulation_largest_part(const jg_key *key);

/* The time of the whole, given the family's for the largest part. */
double jg_emulation_estimate_us(const jg_key *key, const jg_device *device, double family_us);

/* ---- Kernels ---- */

/* The keys of the two products, for a part. The native one is always computed with the same settings, which
 * come as jg_settings_parse reads them. */
jg_key jg_emulation_sliced_key(const jg_key *part);
jg_key jg_emulation_native_key(const jg_key *part);
const char *jg_emulation_native_settings(const jg_key *key);

/* `name` is "measure", "judge" or "slice". */
jg_recipe jg_emulation_input_recipe(const char *name, const jg_key *key);
jg_recipe jg_emulation_reconstruct_recipe(const jg_key *key); /* for f64 */

/* For a part. The two products take their verdict as their workspace. */
typedef struct jg_emulation_launches {
    jg_launch *measure, *judge, *slice, *reconstruct;
    jg_problem sliced, native;
    uint64_t sliced_verdict, native_verdict;
} jg_emulation_launches;
void jg_emulation_describe(const jg_problem *part, uint64_t workspace, jg_emulation_launches *launches);
