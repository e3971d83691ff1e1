#include "plan/repack.h"

#include "core/zero.h"
#include "families/operands.h"

#include <arguments/repack.h>

/* Fitted to times on an H100. */
static const struct {
    double launch_us;
    double memory_share; /* of the peak */
} fitted = {
    .launch_us = 1.67,
    .memory_share = 0.954,
};

static int element_bits(const jg_key *key) {
    return jg_type_bits(key->formats[JG_A].type);
}

static bool can_widen(const jg_key *key) {
    return element_bits(key) == 4 || jg_key_math(key) == JITGEMM_MATH_SPLIT;
}

/* Tensor cores want K contiguous, and plain multiply-adds the opposite. */
void jg_repack_propose(const jg_key *key, jg_operand input, jg_proposals *proposals) {
    const bool lies_well = jg_key_is_k_major(key, input) != jg_key_multiplies_scalars(key);
    jg_propose(proposals, JG_REPACK_NONE);
    if (key->formats[input].align_bytes < JG_FULL_ALIGN_BYTES || jg_key_gathers(key, input) || key->indirect)
        jg_propose(proposals, JG_REPACK_COPY);
    if (JG_REPACK_TRANSPOSES(element_bits(key)) && !lies_well) jg_propose(proposals, JG_REPACK_TRANSPOSE);
    if (can_widen(key)) jg_propose(proposals, JG_REPACK_WIDEN);
}

static bool transposes(const jg_key *key, jg_operand input, jg_repack repack) {
    return repack == JG_REPACK_TRANSPOSE || (repack == JG_REPACK_WIDEN && !jg_key_is_k_major(key, input));
}

const char *jg_repack_reject_reason(const jg_key *key, jg_operand input, jg_repack repack) {
    if (repack == JG_REPACK_NONE) return NULL;
    if (jg_key_is_packed(key, input)) return "packed weights are not repacked";
    if (repack == JG_REPACK_TRANSPOSE && !JG_REPACK_TRANSPOSES(element_bits(key)))
        return "inputs of 16 bits, and of 64 or more, are never transposed";
    if (repack == JG_REPACK_WIDEN && !can_widen(key)) return "only 4-bit inputs and split f32 are widened";
    if (jg_key_is_k_major(key, input) != transposes(key, input, repack)) return NULL;
    const jg_fusion *fusion = &key->fusions[input];
    const bool starts_anywhere = fusion->is_grouped || (fusion->is_gated && key->n * element_bits(key) % 128);
    return starts_anywhere ? "groups, or the second half of a gate, would start misaligned in the copy" : NULL;
}

jg_format jg_repack_format(const jg_key *key, jg_operand input, jg_repack repack) {
    jg_format format = key->formats[input];
    if (repack == JG_REPACK_NONE) return format;
    format.align_bytes = JG_FULL_ALIGN_BYTES;
    if (transposes(key, input, repack)) format.order = jg_other_order(format.order);
    if (repack == JG_REPACK_WIDEN)
        format.type = format.type == JITGEMM_I4 ? JITGEMM_I8 : format.type == JITGEMM_U4 ? JITGEMM_U8 : JG_TF32_PAIR;
    return format;
}

/* One matrix of the copy. */
typedef struct layout {
    int64_t lines;
    int64_t line_bytes; /* before any widening */
    int64_t bytes;
} layout;

/* Lines that start on cache lines, or at least on sectors, are read faster. Pairs come in whole sectors. */
static layout layout_of(const jg_key *key, jg_operand input, jg_repack repack) {
    const jg_extent source = jg_key_extent(key, input);
    const bool turned = transposes(key, input, repack), widens = repack == JG_REPACK_WIDEN;
    const int64_t bytes = jg_type_span_bytes(key->formats[input].type, turned ? source.outer : source.inner);
    layout copy = {
        .lines = turned ? source.inner : source.outer,
        .line_bytes = bytes >= 1024          ? jg_round_up(bytes, 128)
                      : bytes > 16 || widens ? jg_round_up(bytes, 32)
                                             : 16,
    };
    copy.bytes = copy.lines * copy.line_bytes << widens;
    return copy;
}

jg_recipe jg_repack_recipe(const jg_key *key) {
    jg_recipe recipe = jg_recipe_start("repack");
    jg_recipe_define(&recipe, "element_bits", element_bits(key));
    jg_recipe_define(&recipe, "indirect", key->indirect != 0);
    return recipe;
}

double jg_repack_estimate_us(const jg_key *key, const jg_repack repacks[2], const jg_device *device) {
    double bytes = 0;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        if (repacks[input] == JG_REPACK_NONE) continue;
        const layout copy = layout_of(key, input, repacks[input]);
        bytes += (double)(copy.lines * copy.line_bytes + copy.bytes) * (double)jg_key_matrices(key, input);
    }
    return bytes > 0 ? fitted.launch_us + bytes / (fitted.memory_share * device->memory_bytes_per_us) : 0;
}

static bool repeats(const jg_problem *problem, jg_operand input) {
    return !problem->storage[input].batch_stride && !jg_key_is_indirect(&problem->key, input);
}

static int64_t matrix_count(const jg_problem *problem, jg_operand input) {
    return repeats(problem, input) ? 1 : problem->key.batch;
}

int64_t jg_repack_bytes(const jg_problem *problem, jg_operand input, jg_repack repack) {
    return layout_of(&problem->key, input, repack).bytes * matrix_count(problem, input);
}

jg_storage jg_repack_storage(const jg_problem *problem, jg_operand input, jg_repack repack, uint64_t target) {
    const layout copy = layout_of(&problem->key, input, repack);
    const int64_t ld = 8 * copy.line_bytes / element_bits(&problem->key);
    return (jg_storage){.address = target, .ld = ld, .batch_stride = repeats(problem, input) ? 0 : ld * copy.lines};
}

/* `copy` starts as zero. Returns the blocks that it takes. */
static int describe_copy(const jg_problem *problem, jg_operand input, jg_repack repack, uint64_t target,
                         jg_repack_copy *copy) {
    if (!target) return 0;
    const jg_key *key = &problem->key;
    const jitgemm_type type = key->formats[input].type;
    const jg_extent source = jg_key_extent(key, input);
    const layout copied = layout_of(key, input, repack);
    const int64_t matrices = matrix_count(problem, input), chunks_per_line = copied.line_bytes / 16;
    copy->source = jg_operand_span(problem, input);
    if (jg_key_gathers(key, input)) copy->gathering = jg_describe_gathering(problem);
    copy->line_bytes = jg_type_span_bytes(type, problem->storage[input].ld);
    if (!jg_key_is_indirect(key, input))
        copy->batch_bytes = jg_type_span_bytes(type, problem->storage[input].batch_stride);
    copy->line_bits = source.inner * element_bits(key);
    copy->source_lines = source.outer;
    copy->target = target;
    copy->chunks = (int)(matrices * copied.lines * chunks_per_line);
    copy->chunks_per_line = jg_divisor_of(chunks_per_line);
    copy->lines_per_matrix = jg_divisor_of(copied.lines);
    copy->widens = repack == JG_REPACK_WIDEN;
    copy->is_signed = type == JITGEMM_I4;
    copy->transposes = transposes(key, input, repack);
    if (!copy->transposes)
        return (int)jg_divide_up(copy->chunks, (int64_t)JG_REPACK_THREADS * JG_REPACK_CHUNKS_PER_THREAD);

    const int block_chunks = JG_TRANSPOSE_TURNS(element_bits(key)) * JG_REPACK_THREADS / JG_TRANSPOSE_WORDS;
    copy->blocks_across = jg_divisor_of(jg_divide_up(copy->line_bits, (int64_t)32 * JG_TRANSPOSE_WORDS));
    copy->blocks_down = jg_divisor_of(jg_divide_up(chunks_per_line, block_chunks));
    return (int)matrices * copy->blocks_across.value * copy->blocks_down.value;
}

void jg_repack_describe_launch(const jg_problem *problem, const jg_repack repacks[2], const uint64_t targets[2],
                               jg_launch *launch) {
    jg_repack_arguments arguments;
    jg_zero(&arguments, sizeof arguments);
    arguments.a_blocks = describe_copy(problem, JG_A, repacks[JG_A], targets[JG_A], &arguments.a);
    const int b_blocks = describe_copy(problem, JG_B, repacks[JG_B], targets[JG_B], &arguments.b);
    jg_launch_plainly(launch, arguments.a_blocks + b_blocks, JG_REPACK_THREADS, &arguments, sizeof arguments);
}
