#include "plan/emulation.h"

#include "families/families.h"
#include "families/operands.h"
#include "plan/parts.h"
#include "plan/remainders.h"

#include <assert.h>
#include <math.h>

enum { LONGEST_K = 1 << 16 }; /* for which the sums of bytes fit 32 bits */
static const int64_t most_bytes = 4096 * JG_MIB;
static const double never_us = 1e12; /* finite, since estimates are stored and subtracted */

/* Counted from bytes and instructions, and not measured. The shares are those of other products on an H100. */
static const struct {
    double launches_us;
    double memory_share;            /* of the peak */
    double narrow_share, f64_share; /* likewise */
} counted = {
    .launches_us = 18,
    .memory_share = 0.8,
    .narrow_share = 0.7,
    .f64_share = 0.85,
};

const char *jg_emulation_reject_reason(const jg_key *key) {
    if (key->math != JITGEMM_MATH_SPLIT) return "only JITGEMM_MATH_SPLIT is emulated";
    if (key->reproducible) return "the verdict on one row would move the bits of the others";
    if (key->k < JG_SHORTEST_SPLIT_K || key->k > LONGEST_K) return "emulation takes a K from 256 to 65536";
    if (jg_key_is_gated(key) || jg_key_is_grouped(key) || key->indirect || key->fusions[JG_A].scaling ||
        key->fusions[JG_B].scaling)
        return "gates, groups, arrays of pointers and scales are not emulated";
    return NULL;
}

/* ---- Workspace ---- */

/* Offsets, after the verdicts. */
typedef struct layout {
    int64_t padded_k, residue_ld;
    int64_t measures[2], units[2], slices[2], residues;
    int64_t bytes;
} layout;

static int64_t take(layout *l, int64_t bytes) {
    const int64_t offset = l->bytes;
    l->bytes += jg_round_up(bytes, JG_WORKSPACE_ALIGN_BYTES);
    return offset;
}

static layout layout_of(const jg_key *key, jg_block part) {
    layout l = {jg_round_up(key->k, JG_SLICE_DEPTH), jg_round_up(part.column, 128), .bytes = JG_VERDICT_BYTES};
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const int64_t channels = input == JG_A ? part.row : part.column;
        const int slice_bytes =
            jg_is_f64(key) ? JG_MOST_MODULI : jg_type_bytes(input == JG_A ? JITGEMM_F32 : JG_TF32_PAIR);
        l.measures[input] = take(&l, channels * (int64_t)sizeof(jg_channel_measure));
        l.units[input] = take(&l, channels * jg_type_bytes(key->formats[input].type));
        l.slices[input] = take(&l, channels * l.padded_k * slice_bytes);
    }
    l.residues = take(&l, jg_is_f64(key) ? JG_MOST_MODULI * part.row * l.residue_ld : 0);
    return l;
}

int64_t jg_emulation_bytes(const jg_key *key, jg_block part) {
    return layout_of(key, part).bytes;
}

/* Each part slices its own inputs and must fill the SMs, which costs more of its time the smaller it is. */
bool jg_emulation_halve(const jg_key *key, jg_block *part) {
    const int64_t least_side = jg_is_f64(key) ? 2048 : 1024;
    return jg_max(part->row, part->column) >= 2 * least_side && jg_parts_halve_either(key, part);
}

jg_block jg_emulation_largest_part(const jg_key *key) {
    jg_block part = jg_parts_largest(key);
    part.batch = 1;
    const int64_t planes = jg_is_f64(key) ? JG_MOST_MODULI : 1;
    while (jg_emulation_bytes(key, part) > most_bytes ||
           planes * jg_divide_up(part.row, 8) * jg_divide_up(part.column, 8) > JG_LAUNCH_TILE_LIMIT)
        jg_parts_halve_either(key, &part);
    return part;
}

static bool find_assumed_part(const jg_key *key, jg_block *part) {
    *part = jg_emulation_largest_part(key);
    while (!jg_is_f64(key) && jg_emulation_bytes(key, *part) > JG_DEFAULT_WORKSPACE_BYTES)
        if (!jg_emulation_halve(key, part)) return false;
    return true;
}

/* That of f64 has room for a bare product too. */
int64_t jg_emulation_assumed_bytes(const jg_key *key) {
    jg_block part;
    if (jg_emulation_reject_reason(key) || !find_assumed_part(key, &part)) return 0;
    return jg_emulation_bytes(key, part) +
           jg_is_f64(key) * part.row * jg_round_up(part.column, 32) * (int64_t)sizeof(double);
}

/* ---- Costs ---- */

static double count_parts(const jg_key *key, jg_block part) {
    return (double)key->batch * (double)key->m / (double)part.row * (double)key->n / (double)part.column;
}

/* All but the products. The inputs are read twice. */
static double passes_us(const jg_key *key, jg_block part, const jg_device *device) {
    const int bytes = jg_type_bytes(key->formats[JG_A].type), slice_bytes = jg_is_f64(key) ? JG_FEWEST_MODULI : bytes;
    const double moved = (double)((part.row + part.column) * key->k * (2 * bytes + slice_bytes) +
                                  jg_is_f64(key) * part.row * part.column * (slice_bytes + bytes));
    return count_parts(key, part) *
           (counted.launches_us + moved / (counted.memory_share * device->memory_bytes_per_us));
}

/* Of the SMs, with large tiles. K is never cut. */
static double busy_share(const jg_key *key, jg_block part, const jg_device *device) {
    const double tiles = (jg_is_f64(key) ? JG_FEWEST_MODULI : 1) * (double)part.row * (double)part.column / (128 * 256);
    return fmin(tiles / device->sm_count, 1);
}

double jg_emulation_estimate_us(const jg_key *key, const jg_device *device, double family_us) {
    jg_block part;
    if (!find_assumed_part(key, &part)) return never_us;
    const jg_block largest = jg_emulation_largest_part(key);
    const double usual_share = jg_is_f64(key) ? (double)JG_FEWEST_MODULI / JG_MOST_MODULI : 1;
    const double idling = busy_share(key, largest, device) / busy_share(key, part, device);
    return passes_us(key, part, device) + count_parts(key, largest) * usual_share * idling * family_us;
}

double jg_emulation_gain(const jg_key *key, const jg_device *device) {
    jg_block part;
    if (jg_emulation_reject_reason(key) || !find_assumed_part(key, &part)) return 0;
    const double native_us = jg_peak_us(key, device) / (jg_is_f64(key) ? counted.f64_share : counted.narrow_share);
    const double products_us = jg_emulated_peak_us(key, device) / counted.narrow_share / busy_share(key, part, device);
    return native_us / (products_us + passes_us(key, part, device));
}

/* ---- Kernels ---- */

static jg_key guarded_key(const jg_key *part, jitgemm_type a, jitgemm_type b, jitgemm_math math) {
    jg_key key = *part;
    key.formats[JG_A] = (jg_format){a, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
    key.formats[JG_B] = (jg_format){b, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES};
    key.math = math;
    key.is_guarded = true;
    return key;
}

jg_key jg_emulation_sliced_key(const jg_key *part) {
    if (jg_is_f64(part)) {
        jg_key bare = {part->m, part->n, part->k, .batch = JG_MOST_MODULI};
        bare.formats[JG_D] = (jg_format){JITGEMM_U8, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
        return guarded_key(&bare, JITGEMM_U8, JITGEMM_U8, JG_MATH_RESIDUES);
    }
    jg_key key = guarded_key(part, JITGEMM_F16, JITGEMM_F16, JG_MATH_F16_PAIRS);
    key.k = 2 * jg_round_up(part->k, 16);
    key.fusions[JG_A].scaling = key.fusions[JG_B].scaling = JITGEMM_SCALE_CHANNEL;
    return key;
}

jg_key jg_emulation_native_key(const jg_key *part) {
    return jg_is_f64(part) ? guarded_key(part, JITGEMM_F64, JITGEMM_F64, JITGEMM_MATH_DEFAULT)
                           : guarded_key(part, JITGEMM_F32, JG_TF32_PAIR, JITGEMM_MATH_SPLIT);
}

/* Near those that win large products on an H100, with room for any epilogue. */
const char *jg_emulation_native_settings(const jg_key *key) {
#define BOTH "hopper,consumers=2,tile_m=128,tile_n=128,band_tiles=16,dependent_launch=1"
    return jg_is_f64(key) ? BOTH ",tile_k_bytes=256,stages=3" : BOTH ",tile_k_bytes=128,stages=4";
#undef BOTH
}

jg_recipe jg_emulation_input_recipe(const char *name, const jg_key *key) {
    jg_recipe recipe = jg_recipe_start(name);
    jg_recipe_define(&recipe, "input_type", (int)key->formats[JG_A].type);
    return recipe;
}

jg_recipe jg_emulation_reconstruct_recipe(const jg_key *key) {
    jg_recipe recipe = jg_recipe_start("reconstruct");
    jg_define_output(&recipe, key);
    return recipe;
}

/* ---- Launches ---- */

static jg_emulated_input describe_input(const jg_problem *part, jg_operand input, const layout *l, uint64_t workspace) {
    const int bytes = jg_type_bytes(part->key.formats[input].type);
    const int64_t line_bytes = part->storage[input].ld * bytes;
    const bool is_k_major = jg_key_is_k_major(&part->key, input);
    return (jg_emulated_input){
        .address = part->storage[input].address,
        .channel_bytes = is_k_major ? line_bytes : bytes,
        .k_bytes = is_k_major ? bytes : line_bytes,
        .channels = (int)jg_key_channels(&part->key, input),
        .is_k_major = is_k_major,
        .measures = workspace + (uint64_t)l->measures[input],
        .units = workspace + (uint64_t)l->units[input],
        .slices = workspace + (uint64_t)l->slices[input],
    };
}

/* A launch in which so many blocks take each run of so many channels. */
static void launch_over_inputs(jg_emulation_arguments arguments, int channels, int64_t blocks, int threads,
                               jg_launch *launch) {
    arguments.a_blocks = (int)(jg_divide_up(arguments.inputs[JG_A].channels, channels) * blocks);
    const int b_blocks = (int)(jg_divide_up(arguments.inputs[JG_B].channels, channels) * blocks);
    jg_launch_plainly(launch, arguments.a_blocks + b_blocks, threads, &arguments, sizeof arguments);
}

static void describe_passes(const jg_problem *part, const layout *l, uint64_t workspace,
                            const jg_emulation_launches *launches) {
    jg_emulation_arguments arguments = {
        .inputs = {describe_input(part, JG_A, l, workspace), describe_input(part, JG_B, l, workspace)},
        .verdicts = workspace,
        .alpha_address = part->storage[JG_ALPHA].address,
        .alpha = (double)part->alpha,
        .k = (int)part->key.k,
        .padded_k = (int)l->padded_k,
    };
    memcpy(arguments.log_norms, jg_remainders_get()->log_norms, sizeof arguments.log_norms);
    launch_over_inputs(arguments, JG_MEASURE_CHANNELS, 1, JG_MEASURE_THREADS, launches->measure);
    launches->measure->shared_bytes = JG_MEASURE_SHARED_BYTES;
    jg_launch_plainly(launches->judge, 1, JG_JUDGE_THREADS, &arguments, sizeof arguments);
    launches->judge->shared_bytes = JG_JUDGE_SHARED_BYTES;
    launch_over_inputs(arguments, JG_SLICE_CHANNELS, l->padded_k / JG_SLICE_DEPTH, JG_SLICE_THREADS, launches->slice);
    launches->slice->shared_bytes =
        JG_SLICE_CHANNELS * JG_SLICE_LINE_ELEMENTS * jg_type_bytes(part->key.formats[JG_A].type);
}

static void describe_reconstruction(const jg_problem *part, const layout *l, uint64_t workspace, jg_launch *launch) {
    const int64_t runs_per_row = jg_divide_up(part->key.n, JG_RECONSTRUCT_LANES);
    jg_reconstruct_arguments arguments = {
        .verdicts = workspace,
        .residues = workspace + (uint64_t)l->residues,
        .row_units = workspace + (uint64_t)l->units[JG_A],
        .column_units = workspace + (uint64_t)l->units[JG_B],
        .line_bytes = l->residue_ld,
        .matrix_bytes = part->key.m * l->residue_ld,
        .runs = (unsigned)(part->key.m * runs_per_row),
        .runs_per_row = jg_divisor_of(runs_per_row),
    };
    memcpy(arguments.tables, jg_remainders_get()->tables, sizeof arguments.tables);
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    jg_launch_plainly(launch, (int)jg_divide_up(arguments.runs, JG_RECONSTRUCT_THREADS), JG_RECONSTRUCT_THREADS,
                      &arguments, sizeof arguments);
    jg_describe_output(part, launch, offsetof(jg_reconstruct_arguments, d));
}

static jg_storage matrices_at(uint64_t start, int64_t channels, int64_t ld, int64_t count) {
    return (jg_storage){.address = start, .ld = ld, .batch_stride = count > 1 ? channels * ld : 0};
}

void jg_emulation_describe(const jg_problem *part, uint64_t workspace, jg_emulation_launches *launches) {
    const jg_key *key = &part->key;
    const layout l = layout_of(key, (jg_block){1, key->m, key->n});
    jg_problem *sliced = &launches->sliced, *native = &launches->native;
    describe_passes(part, &l, workspace, launches);
    *native = *part;
    *sliced = jg_is_f64(key) ? (jg_problem){.alpha = 1} : *part;
    native->key = jg_emulation_native_key(key);
    sliced->key = jg_emulation_sliced_key(key);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const uint64_t slices = workspace + (uint64_t)l.slices[input];
        const int64_t channels = jg_key_channels(key, input);
        native->storage[input] = matrices_at(slices, channels, l.padded_k, 1);
        sliced->storage[input] =
            matrices_at(slices, channels, (jg_is_f64(key) ? 1 : 2) * l.padded_k, sliced->key.batch);
        sliced->storage[jg_scales_of(input)] = (jg_storage){.address = workspace + (uint64_t)l.units[input]};
    }
    if (jg_is_f64(key)) {
        sliced->storage[JG_D] = matrices_at(workspace + (uint64_t)l.residues, key->m, l.residue_ld, JG_MOST_MODULI);
        describe_reconstruction(part, &l, workspace, launches->reconstruct);
    }
    launches->sliced_verdict = workspace + JG_EMULATED_VERDICT_OFFSET;
    launches->native_verdict = workspace + JG_NATIVE_VERDICT_OFFSET;
}
