#include "plan/candidate.h"

#include "families/families.h"
#include "families/features.h"
#include "families/operands.h"
#include "plan/clear.h"
#include "plan/emulation.h"
#include "plan/finish.h"
#include "plan/parts.h"
#include "plan/unfused.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const jg_knob plan_knobs[JG_PLAN_KNOBS] = {
    [JG_REPACK_A] = {"repack_a", JG_KNOB_COMPILED, JG_REPACK_NONE, JG_REPACK_WIDEN, 1, JG_REPACK_NONE, false},
    [JG_REPACK_B] = {"repack_b", JG_KNOB_COMPILED, JG_REPACK_NONE, JG_REPACK_WIDEN, 1, JG_REPACK_NONE, false},
    [JG_SWAP] = {"swap", JG_KNOB_COMPILED, 0, 1, 1, 0, false},
    [JG_UNFUSED] = {"unfused", JG_KNOB_COMPILED, 0, 1, 1, 0, true},
    [JG_ANY_ALIGNMENT] = {"any_alignment", JG_KNOB_COMPILED, 0, 1, 1, 0, true},
    [JG_K_IN_ORDER] = {"k_in_order", JG_KNOB_COMPILED, 0, 1, 1, 0, true},
    [JG_EMULATED] = {"emulated", JG_KNOB_COMPILED, 0, 1, 1, 0, true},
    [JG_WIDENED] = {"in_f64", JG_KNOB_COMPILED, 0, 1, 1, 0, true},
};

int jg_candidate_knob_count(const jg_family *family) {
    return JG_PLAN_KNOBS + family->knob_count;
}

const jg_knob *jg_candidate_knob(const jg_family *family, int index) {
    return index < JG_PLAN_KNOBS ? &plan_knobs[index] : &family->knobs[index - JG_PLAN_KNOBS];
}

int jg_candidate_find_knob(const jg_family *family, const char *name) {
    for (int index = 0; index < jg_candidate_knob_count(family); ++index)
        if (strcmp(jg_candidate_knob(family, index)->name, name) == 0) return index;
    return -1;
}

static bool allows(const jg_knob *knob, int value) {
    if (value < knob->min || value > knob->max) return false;
    return knob->step ? (value - knob->min) % knob->step == 0 : (value & (value - 1)) == 0;
}

static jg_settings settings_of(const jg_candidate *candidate, bool is_for_storing) {
    jg_settings settings = {0};
    snprintf(settings.family, sizeof settings.family, "%s", candidate->family->name);
    for (int index = 0; index < jg_candidate_knob_count(candidate->family); ++index) {
        const jg_knob *knob = jg_candidate_knob(candidate->family, index);
        if (is_for_storing && knob->is_optional && candidate->knobs[index] == knob->when_absent) continue;
        snprintf(settings.knobs[settings.count].name, JG_NAME_BYTES, "%s", knob->name);
        settings.knobs[settings.count++].value = candidate->knobs[index];
    }
    return settings;
}

jg_settings jg_candidate_settings(const jg_candidate *candidate) {
    return settings_of(candidate, false);
}

jg_settings jg_candidate_stored_settings(const jg_candidate *candidate) {
    return settings_of(candidate, true);
}

jitgemm_status jg_candidate_from_settings(const jg_settings *settings, jg_candidate *candidate, jg_error *error) {
    const jg_family *family = jg_family_named(settings->family);
    if (!family) return JG_UNSUPPORTED(error, "there is no family '%s'", settings->family);
    *candidate = (jg_candidate){.family = family};
    for (int index = 0; index < jg_candidate_knob_count(family); ++index)
        candidate->knobs[index] = jg_candidate_knob(family, index)->when_absent;

    for (const jg_setting *setting = settings->knobs; setting < settings->knobs + settings->count; ++setting) {
        const int index = jg_candidate_find_knob(family, setting->name);
        if (index < 0) return JG_UNSUPPORTED(error, "%s has no knob '%s'", family->name, setting->name);
        const jg_knob *knob = jg_candidate_knob(family, index);
        if (!allows(knob, setting->value)) {
            char values[32] = "powers of two";
            if (knob->step) snprintf(values, sizeof values, "steps of %d", knob->step);
            return JG_UNSUPPORTED(error, "%s is %d: %s takes %s from %d to %d", knob->name, setting->value,
                                  family->name, values, knob->min, knob->max);
        }
        candidate->knobs[index] = setting->value;
    }
    return JITGEMM_OK;
}

/* Makes each indirect matrix whose lines are aligned to less than `least_bytes` count as aligned only to its element.
 */
static void expect_strays(jg_key *key, int least_bytes) {
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix)
        if (jg_key_is_indirect(key, matrix) && key->formats[matrix].align_bytes < least_bytes)
            key->formats[matrix].align_bytes = jg_type_bytes(key->formats[matrix].type);
}

/* The key that the family's kernel and finish.cu are compiled for, before any repacking and swapping. */
static jg_key generalised(const jg_candidate *candidate, const jg_key *key) {
    jg_key general = *key;
    if (candidate->knobs[JG_UNFUSED]) jg_unfused_strip(&general);
    const bool moves_strays = candidate->family->moves_strays && !candidate->knobs[JG_ANY_ALIGNMENT];
    if (general.indirect) expect_strays(&general, moves_strays ? JG_FULL_ALIGN_BYTES : INT_MAX);
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES && candidate->knobs[JG_ANY_ALIGNMENT]; ++matrix) {
        jg_format *format = &general.formats[matrix];
        if (format->align_bytes < JG_FULL_ALIGN_BYTES || candidate->family->finds_alignments)
            format->align_bytes = jg_type_bytes(format->type);
    }
    return general;
}

jg_block jg_candidate_largest_part(const jg_candidate *candidate, const jg_key *key) {
    return candidate->knobs[JG_EMULATED] ? jg_emulation_largest_part(key) : jg_parts_largest(key);
}

static jg_key general_part(const jg_candidate *candidate, const jg_key *key) {
    const jg_key part = jg_parts_key(key, jg_candidate_largest_part(candidate, key));
    return generalised(candidate, &part);
}

jg_candidate jg_candidate_native(const jg_key *key) {
    jg_settings settings;
    jg_candidate native;
    jg_error ignored;
    (void)jg_settings_parse(jg_emulation_native_settings(key), &settings, &ignored);
    (void)jg_candidate_from_settings(&settings, &native, &ignored);
    return native;
}

jg_key jg_candidate_family_key(const jg_candidate *candidate, const jg_key *key) {
    jg_key seen = general_part(candidate, key);
    if (candidate->knobs[JG_EMULATED]) return jg_emulation_sliced_key(&seen);
    seen.math = candidate->knobs[JG_WIDENED] ? JG_MATH_IN_F64 : jg_key_math(key);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        if (jg_candidate_repacks(candidate, input)) {
            seen.formats[input] = jg_repack_format(key, input, jg_candidate_repacks(candidate, input));
            seen.is_gathered &= !jg_key_gathers(key, input);
            seen.indirect &= ~(1 << input);
        }
        if (candidate->family->finds_alignments)
            seen.formats[input].align_bytes = jg_type_bytes(seen.formats[input].type);
    }
    if (seen.indirect && jg_min(seen.formats[JG_A].align_bytes, seen.formats[JG_B].align_bytes) < JG_FULL_ALIGN_BYTES)
        expect_strays(&seen, INT_MAX); /* a kernel whose threads load an input moves all indirect matrices by threads */
    if (candidate->knobs[JG_SWAP]) jg_key_transpose(&seen);
    return seen;
}

static const char *reject_emulation_reason(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    const char *reason = candidate->family->emulates ? jg_emulation_reject_reason(key) : "the family does not emulate";
    if (reason) return reason;
    if (jg_candidate_has_pre_pass(candidate) || candidate->knobs[JG_SWAP] || candidate->knobs[JG_ANY_ALIGNMENT])
        return "an emulated product is not repacked, swapped or of any alignment";
    const jg_key part = general_part(candidate, key), seen = jg_emulation_native_key(&part);
    const jg_candidate native = jg_candidate_native(key);
    return native.family->reject_reason(&(jg_config){&seen, device, native.knobs + JG_PLAN_KNOBS});
}

/* Whether each number has two parts, and a sum takes A's first by B's second before the reverse. */
static bool has_cross_products(const jg_key *seen) {
    return seen->math == JITGEMM_MATH_SPLIT || jg_key_is_complex(seen);
}

const char *jg_candidate_reject_key_reason(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    if (device->sm < jg_key_oldest_sm(key)) return "fp8 needs sm_89";
    const jg_family *family = candidate->family;
    if (!jg_family_runs_on(family, device)) return "the family does not run on this GPU";
    if (candidate->knobs[JG_WIDENED] && !(family->widens_f32 && jg_widening_pays(key, device)))
        return "in_f64 is for plain f32 and cf32 outside reproducible mode, on a Hopper whose f64 is fast";
    const char *form_reason = candidate->knobs[JG_UNFUSED] ? jg_unfused_reject_reason(key, device) : NULL;
    if (!form_reason && candidate->knobs[JG_EMULATED]) form_reason = reject_emulation_reason(candidate, key, device);
    if (form_reason) return form_reason;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const char *reason = jg_repack_reject_reason(key, input, jg_candidate_repacks(candidate, input));
        if (reason) return reason;
    }
    const jg_key seen = jg_candidate_family_key(candidate, key);
    if (jg_key_has_packed_weights(&seen) != jg_key_has_packed_weights(key))
        return "both 4-bit inputs are widened, or neither";
    if (jg_key_is_packed(&seen, JG_B)) return "packed weights need swap, since only A passes through registers";
    if (candidate->knobs[JG_SWAP] && key->reproducible && has_cross_products(&seen))
        return "swapping would reorder the products of the numbers' parts";
    return family->reject_key_reason(&seen, device);
}

const char *jg_candidate_reject_reason(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    const char *reason = jg_candidate_reject_key_reason(candidate, key, device);
    if (reason) return reason;
    const jg_key seen = jg_candidate_family_key(candidate, key);
    return candidate->family->reject_reason(&(jg_config){&seen, device, candidate->knobs + JG_PLAN_KNOBS});
}

double jg_candidate_noted_estimate_us(const jg_candidate *candidate, const jg_key *key, const jg_device *device,
                                      jg_features *features) {
    const bool is_emulated = candidate->knobs[JG_EMULATED]; /* and then cut by the rules of plan/emulation.h */
    const jg_passes passes = jg_candidate_passes(candidate);
    const jg_block part = jg_placement_likely_part(key, is_emulated ? &(jg_passes){0} : &passes);
    const jg_key part_key = jg_parts_key(key, part), seen = jg_candidate_family_key(candidate, &part_key);
    const double family_us =
        candidate->family->estimate_us(&(jg_config){&seen, device, candidate->knobs + JG_PLAN_KNOBS}, features);
    const double passes_us = jg_placement_passes_us(key, &passes, part, device);
    const double total_us = passes_us + (is_emulated ? jg_emulation_estimate_us(key, device, family_us)
                                                     : jg_key_operations(key) / jg_key_operations(&seen) * family_us);
    if (!features) return total_us;

    const double floor_us = jg_floor_us(key, device);
    jg_note_key(&seen, features);
    JG_NOTE(features, FLOOR_US, floor_us);
    JG_NOTE(features, FAMILY, jg_family_place(candidate->family));
    JG_NOTE(features, ESTIMATE_OVER_FLOOR, total_us / floor_us);
    JG_NOTE(features, PASSES_SHARE, passes_us / total_us);
    return total_us;
}

bool jg_candidate_needs_workspace(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    if (jg_candidate_has_pre_pass(candidate) || candidate->knobs[JG_UNFUSED] || candidate->knobs[JG_EMULATED])
        return true;
    const jg_key seen = jg_candidate_family_key(candidate, key);
    return candidate->family->workspace_bytes(&(jg_config){&seen, device, candidate->knobs + JG_PLAN_KNOBS}) > 0;
}

static bool has_k_in_order(const jg_candidate *candidate, const jg_key *key) {
    return candidate->knobs[JG_K_IN_ORDER] || key->reproducible;
}

jg_sum_order jg_candidate_sum_order(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    if (jg_key_accumulator_type(key) == JITGEMM_I32) return (jg_sum_order){.arithmetic = JG_SUM_EXACT};
    if (candidate->knobs[JG_EMULATED]) return (jg_sum_order){.arithmetic = JG_SUM_EMULATED};
    const jg_key seen = jg_candidate_family_key(candidate, key);
    jg_sum_order order = candidate->family->sum_order(&(jg_config){&seen, device, candidate->knobs + JG_PLAN_KNOBS});
    if (has_k_in_order(candidate, key)) order.last_tile_k = 0;
    if (has_cross_products(&seen) || order.stream_k.depth) order.is_swapped = candidate->knobs[JG_SWAP];
    return order;
}

bool jg_candidate_sums_as(const jg_candidate *candidate, const jg_key *key, const jg_device *device,
                          const jg_sum_order *order) {
    if (!order) return true;
    const jg_sum_order own = jg_candidate_sum_order(candidate, key, device);
    return jg_sum_orders_equal(&own, order);
}

jg_recipe jg_candidate_recipe_start(const jg_candidate *candidate, const jg_key *key) {
    const jg_family *family = candidate->family;
    const jg_key seen = jg_candidate_family_key(candidate, key);
    jg_recipe recipe = jg_recipe_start(family->name);
    jg_define_inputs(&recipe, &seen);
    jg_recipe_define(&recipe, "k_in_order", has_k_in_order(candidate, key) && family->loads_by_threads(&seen));
    jg_define_output(&recipe, &seen);
    return recipe;
}

void jg_candidate_read_recipe_end(const char *text, jg_candidate *candidate) {
    const jg_family *family = candidate->family;
    for (int index = 0; index < family->knob_count; ++index) {
        if (family->knobs[index].kind != JG_KNOB_COMPILED) continue;
        text = strchr(text, '=') + 1;
        candidate->knobs[JG_PLAN_KNOBS + index] = (int)strtol(text, NULL, 10);
    }
}

static jg_recipe finish_recipe(const jg_candidate *candidate, const jg_key *key) {
    jg_key general = candidate ? generalised(candidate, key) : *key;
    expect_strays(&general, INT_MAX);
    return jg_finish_recipe(&general);
}

static jg_recipe family_recipe(const jg_candidate *candidate, const jg_key *key) {
    const jg_family *family = candidate->family;
    jg_recipe recipe = jg_candidate_recipe_start(candidate, key);
    for (int index = 0; index < family->knob_count; ++index)
        if (family->knobs[index].kind == JG_KNOB_COMPILED)
            jg_recipe_define(&recipe, family->knobs[index].name, candidate->knobs[JG_PLAN_KNOBS + index]);
    return recipe;
}

static bool emulation_recipe(const jg_candidate *candidate, const jg_key *key, jg_plan_kernel kernel,
                             jg_recipe *recipe) {
    static const char *const names[] = {
        [JG_MEASURE_KERNEL] = "measure", [JG_JUDGE_KERNEL] = "judge", [JG_SLICE_KERNEL] = "slice"};
    const jg_key general = generalised(candidate, key);
    if (kernel == JG_NATIVE_KERNEL) {
        const jg_candidate native = jg_candidate_native(key);
        const jg_key native_key = jg_emulation_native_key(&general);
        *recipe = family_recipe(&native, &native_key);
    } else if (kernel != JG_RECONSTRUCT_KERNEL) {
        *recipe = jg_emulation_input_recipe(names[kernel], key);
    } else if (jg_is_f64(key)) {
        *recipe = jg_emulation_reconstruct_recipe(&general);
    } else {
        return false;
    }
    return true;
}

bool jg_candidate_recipe(const jg_candidate *candidate, const jg_key *key, jg_plan_kernel kernel, jg_recipe *recipe) {
    if (kernel >= JG_MEASURE_KERNEL)
        return candidate && candidate->knobs[JG_EMULATED] && emulation_recipe(candidate, key, kernel, recipe);
    const jg_reduction reduction = candidate ? jg_candidate_reduction(candidate) : (jg_reduction){0};
    if (kernel == JG_FAMILY_KERNEL && candidate)
        *recipe = family_recipe(candidate, key);
    else if (kernel == JG_REPACK_KERNEL && candidate && jg_candidate_has_pre_pass(candidate))
        *recipe = jg_repack_recipe(key);
    else if (kernel == JG_FINISH_KERNEL && (!candidate || reduction.splits))
        *recipe = finish_recipe(candidate, key);
    else if (kernel == JG_CLEAR_KERNEL && (reduction.has_counters || jg_program_amax(&key->program)))
        *recipe = jg_clear_recipe();
    else if (kernel == JG_INTERPRETER_KERNEL && candidate && candidate->knobs[JG_UNFUSED])
        *recipe = jg_unfused_recipe(key);
    else
        return false;
    return true;
}

int jg_candidate_recipes(const jg_candidate *candidate, const jg_key *key, jg_recipe recipes[JG_MAX_PLAN_KERNELS]) {
    int count = 0;
    for (jg_plan_kernel kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel)
        count += jg_candidate_recipe(candidate, key, kernel, &recipes[count]);
    return count;
}
