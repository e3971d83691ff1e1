/* Which of the skinny family's legal knobs are worth trying. */
#include "core/sizes.h"
#include "families/operands.h"
#include "families/skinny.h"

enum { SCHEDULERS = 4, SCHEDULER_REGISTERS = 16384, MAX_THREAD_REGISTERS = 255 };

/* Of B, or of an average group that has any. */
static int64_t likely_columns(const jg_key *key) {
    return jg_divide_up(key->n, jg_key_is_grouped(key) ? key->batch : 1);
}

/* A guess: the accumulators, as much of a step as the assembler loads ahead, and the rest. */
static int thread_registers(const jg_config *config) {
    const int *knob = config->knobs;
    const int columns = (int)jg_max(knob[TILE_N], 8), a_bits = jg_type_bits(config->key->formats[JG_A].type);
    const int step = (knob[TILE_M] * a_bits / jg_input_bits(config->key) + columns) * knob[TILE_K_BYTES] / 128;
    const int partial_sums = jg_type_is_fp8(jg_input_type(config->key)) ? 16 + knob[TILE_M] * columns / 16 : 0;
    const int gathered = config->key->is_gathered * knob[TILE_N] * knob[TILE_K_BYTES] / 512;
    return (int)jg_round_up(knob[TILE_M] * columns / 32 + jg_min(step, knob[TILE_M] / 2) + partial_sums + gathered + 52,
                            8);
}

static int fitting_blocks(const jg_config *config) {
    const int by_registers = SCHEDULER_REGISTERS / (32 * thread_registers(config)) * SCHEDULERS;
    const int64_t warps = jg_min(by_registers, JG_SKINNY_MAX_SM_WARPS);
    const int by_memory =
        config->device->shared_bytes_per_sm / (jg_skinny_shared_bytes(config) + JG_RESERVED_SHARED_BYTES);
    return (int)jg_min(jg_min(warps / config->knobs[WARPS], by_memory), JG_SKINNY_MAX_BLOCKS_PER_SM);
}

const char *jg_skinny_doubt_reason(const jg_config *config) {
    const bool is_plain = !jg_weight_bits(config->key) && !jg_key_is_grouped(config->key);
    if (likely_columns(config->key) > (is_plain ? JG_SKINNY_MAX_TILE_N : JG_SKINNY_MAX_TILE_N / 2))
        return "the family is slow unless one side of D is short";
    return thread_registers(config) > MAX_THREAD_REGISTERS || fitting_blocks(config) < config->knobs[BLOCKS_PER_SM]
               ? "so many blocks would not fit an SM"
               : NULL;
}

/* It takes the knobs up to TILE_K_BYTES. */
static jg_tile_counts counts_of(const jg_config *config) {
    const int *knob = config->knobs;
    const int depth = jg_tile_depth(config->key, knob[TILE_K_BYTES]);
    return jg_tiling_counts(&(jg_tiling){.rows = knob[TILE_M], .columns = knob[TILE_N], .depth = depth}, config->key);
}

/* Some groups have twice the mean, and each further tile reads their weights again. */
static void propose_tile_n(const jg_key *key, jg_proposals *proposals) {
    const int64_t columns = likely_columns(key);
    if (!jg_key_is_grouped(key))
        jg_propose(proposals, (int)jg_min(jg_max(jg_power_of_two_from(columns), 4), JG_SKINNY_MAX_TILE_N));
    if (jg_key_is_grouped(key) && columns <= 4) jg_propose(proposals, 8);
    if (jg_key_is_grouped(key) && columns >= 4) jg_propose(proposals, 16);
}

/* With packed weights, 16 rows read B too often, and pay only where taller tiles would leave SMs idle. */
static void propose_tile_m(const jg_config *config, jg_proposals *proposals) {
    const int64_t channels = jg_key_channels(config->key, JG_A);
    const bool has_many = channels * config->key->batch > (int64_t)16 * config->device->sm_count;
    if (!jg_weight_bits(config->key) || !has_many || channels <= 16) jg_propose(proposals, 16);
    for (int rows = 32; rows <= 64 && rows - 16 < channels; rows += 16) jg_propose(proposals, rows);
}

static void propose_tile_k_bytes(const jg_config *config, jg_proposals *proposals) {
    const int rows = config->knobs[TILE_M], weight_bits = jg_weight_bits(config->key);
    if ((!weight_bits && rows >= 32) || jg_input_bits(config->key) == 8) jg_propose(proposals, 128);
    if (weight_bits || rows <= 32) jg_propose(proposals, 256);
    if (weight_bits == 4 && rows <= 32 && jg_input_bits(config->key) == 16) jg_propose(proposals, 512);
}

/* Larger steps of all warps together would leave no room for a second block. */
static int most_warps(const jg_config *config) {
    const int *knob = config->knobs;
    const int step_bytes =
        knob[TILE_M] * knob[TILE_K_BYTES] * jg_type_bits(config->key->formats[JG_A].type) / jg_input_bits(config->key);
    return step_bytes > 4096 || knob[TILE_K_BYTES] > 256 ? 4 : 8;
}

/* Small blocks serve where there are tiles enough to fill the SMs with them, or K is too short for more warps. */
static void propose_warps(const jg_config *config, jg_proposals *proposals) {
    const jg_tile_counts counts = counts_of(config);
    /* The smallest tiles stream memory best where a block reads the longest piece of each line. */
    const bool is_smallest = config->knobs[TILE_M] == 16 && config->knobs[TILE_N] <= 8 && counts.k_tiles >= 16;
    const int most = most_warps(config);
    for (int warps = most; warps >= (is_smallest ? most : 1); warps /= 2) {
        const bool has_work = 2 * counts.k_tiles > warps;
        const bool fills_sms = warps >= SCHEDULERS || counts.tiles * warps >= (int64_t)6 * config->device->sm_count;
        if (has_work && (fills_sms || proposals->count == 0)) jg_propose(proposals, warps);
    }
}

/* Where an SM has several blocks, they keep enough loads in flight with two stages each. */
static void propose_stages(const jg_config *config, jg_proposals *proposals) {
    const jg_tile_counts counts = counts_of(config);
    jg_propose(proposals, 2);
    if (counts.k_tiles > (int64_t)2 * config->knobs[WARPS] && counts.tiles <= config->device->sm_count)
        jg_propose(proposals, 3);
}

/* The most blocks for a tile that leave each its own SM, and each warp a step. */
static int most_splits(const jg_config *config) {
    const jg_tile_counts counts = counts_of(config);
    int splits = (int)jg_min(counts.k_tiles / config->knobs[WARPS], JG_MAX_CLUSTER_BLOCKS);
    while (splits > 1 && counts.tiles > config->device->resident_clusters[splits]) --splits;
    return jg_key_is_grouped(config->key) ? 1 : splits;
}

/* Room for exactly one or two launches, so that the next one's blocks spread as evenly as this one's. */
static void propose_blocks_per_sm(const jg_config *config, jg_proposals *proposals) {
    const int64_t needed = jg_divide_up(counts_of(config).tiles * config->knobs[SPLIT_K], config->device->sm_count);
    const int fitting = (int)jg_max(fitting_blocks(config), 1);
    jg_propose(proposals, (int)(2 * needed <= fitting ? 2 * needed : jg_min(needed, fitting)));
}

/* Behind a plain kernel a prefetch costs a short call about 1%, and behind a GEMM it saves up to a fifth. */
static void propose_prefetch_mib(const jg_config *config, jg_proposals *proposals) {
    const double weight_mib = jg_key_operand_bytes(config->key, JG_A) / JG_MIB;
    const bool can_prefetch = !jg_key_is_grouped(config->key) && config->knobs[WARPS] > 1;
    if (can_prefetch) jg_propose(proposals, 16);
    if (can_prefetch && weight_mib > 4) jg_propose(proposals, 4);
    if (!can_prefetch || weight_mib > 16) jg_propose(proposals, 0);
}

void jg_skinny_propose(const jg_config *config, int knob, jg_proposals *proposals) {
    const int *knobs = config->knobs;
    switch (knob) {
    case TILE_N: propose_tile_n(config->key, proposals); break;
    case TILE_M: propose_tile_m(config, proposals); break;
    case TILE_K_BYTES: propose_tile_k_bytes(config, proposals); break;
    case WARPS: propose_warps(config, proposals); break;
    case STAGES: propose_stages(config, proposals); break;
    case REDUCE:
        jg_propose(proposals, JG_REDUCE_NONE);
        if (most_splits(config) > 1) jg_propose(proposals, JG_REDUCE_CLUSTER_SPLIT_K);
        break;
    case SPLIT_K:
        jg_propose(proposals, knobs[REDUCE] == JG_REDUCE_NONE ? 1 : (int)jg_max(most_splits(config), 2));
        if (knobs[REDUCE] != JG_REDUCE_NONE && most_splits(config) >= 4) jg_propose(proposals, most_splits(config) / 2);
        break;
    case BLOCKS_PER_SM: propose_blocks_per_sm(config, proposals); break;
    case PREFETCH_MIB: propose_prefetch_mib(config, proposals); break;
    default: /* Doing without saves a short call some 3% behind a plain kernel, and costs it 40% behind a GEMM. */
        jg_propose(proposals, JG_PDL_AT_ONCE);
        jg_propose(proposals, JG_PDL_AFTER_LOADS);
    }
}
