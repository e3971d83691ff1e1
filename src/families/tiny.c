/* The family of kernel_src/tiny.cu, for large batches of small matrices: a block takes many whole entries, and a tile
 * is one thread's, or on the tensor cores one warp's. */
#include "core/graph.h"
#include "families/cost.h"
#include "families/operands.h"

#include <arguments/tiny.h>

#include <assert.h>
#include <math.h>

enum { TENSOR_CORES, LANES, TILE_M, TILE_N, THREAD_TILES, PDL, KNOBS };

static const jg_knob knobs[KNOBS] = {
    [TENSOR_CORES] = {"tensor_cores", JG_KNOB_COMPILED, 0, 1, 1, 0, false},
    [LANES] = {"vector_lanes", JG_KNOB_COMPILED, 1, 4, 0, 1, false},
    [TILE_M] = {"tile_m", JG_KNOB_COMPILED, 1, 4, 1, 2, false},
    [TILE_N] = {"tile_n", JG_KNOB_COMPILED, 1, 4, 1, 2, false},
    [THREAD_TILES] = {"thread_tiles", JG_KNOB_POLISH, 1, 16, 0, 1, false},
    [PDL] = {"dependent_launch", JG_KNOB_POLISH, JG_PDL_OFF, JG_PDL_AT_ONCE, 1, JG_PDL_OFF, false},
};

enum {
    MAX_SIDE = 48,
    USUAL_SIDE = 32,
    TENSOR_CORE_PRODUCTS = 1536,
    LEAST_SM_ENTRIES = 8,
    USUAL_SHARED_BYTES = 48 << 10
};

/* ---- A block ---- */

/* A tile's sides count elements, or on the tensor cores fragments of 16 x 8. */
static int side_unit(const jg_config *config, jg_operand input) {
    return !config->knobs[TENSOR_CORES] ? 1 : input == JG_A ? 16 : 8;
}

static int tile_side(const jg_config *config, jg_operand input) {
    return side_unit(config, input) * config->knobs[input == JG_A ? TILE_M : TILE_N];
}

static int tile_threads(const jg_config *config) {
    return config->knobs[TENSOR_CORES] ? 32 : 1;
}

typedef struct block {
    int tiles_down, tiles_across;
    int entries;
    jg_tiny_layout layouts[JG_MATRICES]; /* D's is that of the sums */
    int shared_bytes;
} block;

/* Threads read the same place of several lines or entries at once. A stride of an odd number of units spreads those
 * over the banks. */
static int odd_units(int64_t bytes, int unit_bytes) {
    return (int)(bytes % (2 * (int64_t)unit_bytes) ? bytes : bytes + unit_bytes);
}

/* Padding comes in whole pieces, so that copies stay aligned; a matrix that needs none can be copied as one run. */
static jg_tiny_layout layout_of_input(const jg_key *key, jg_operand input) {
    const jg_extent extent = jg_key_extent(key, input);
    const int64_t bytes = jg_type_span_bytes(key->formats[input].type, extent.inner);
    const int line_bytes = jg_key_is_k_major(key, input) ? odd_units(bytes, JG_TINY_PIECE_BYTES) : (int)bytes;
    return (jg_tiny_layout){.line_bytes = line_bytes,
                            .entry_bytes = odd_units(extent.outer * line_bytes, JG_TINY_PIECE_BYTES)};
}

/* A block has entries for `thread_tiles` tiles a thread, unless they would crowd other blocks off its SM, or leave SMs
 * idle. */
static block block_of(const jg_config *config) {
    const jg_key *key = config->key;
    const int *knob = config->knobs;
    block b = {.tiles_down = (int)jg_divide_up(key->m, tile_side(config, JG_A)),
               .tiles_across = (int)jg_divide_up(key->n, tile_side(config, JG_B)),
               .layouts = {layout_of_input(key, JG_A), layout_of_input(key, JG_B)}};
    jg_tiny_layout *sums = &b.layouts[JG_D];
    const int unit_bytes = (knob[TENSOR_CORES] ? side_unit(config, JG_B) : knob[LANES]) * jg_accumulator_bytes(key);
    const int64_t columns = jg_round_up((int64_t)b.tiles_across * tile_side(config, JG_B), knob[LANES]);
    const int64_t rows = knob[TENSOR_CORES] ? key->m : (int64_t)b.tiles_down * knob[TILE_M];
    sums->line_bytes = odd_units(columns * jg_accumulator_bytes(key), unit_bytes);
    sums->entry_bytes = odd_units(rows * sums->line_bytes, unit_bytes);

    const int entry_bytes = b.layouts[JG_A].entry_bytes + b.layouts[JG_B].entry_bytes + sums->entry_bytes;
    const int wanted = knob[THREAD_TILES] * JG_TINY_THREADS / (b.tiles_down * b.tiles_across * tile_threads(config));
    const int64_t most = jg_min(USUAL_SHARED_BYTES / entry_bytes, jg_divide_up(key->batch, config->device->sm_count));
    b.entries = (int)jg_max(jg_min(wanted, most), 1);
    for (jg_tiny_layout *layout = b.layouts; layout < b.layouts + JG_MATRICES; ++layout) {
        layout->offset = b.shared_bytes;
        b.shared_bytes += (int)jg_round_up(b.entries * layout->entry_bytes + JG_TINY_SPARE_BYTES, JG_TINY_PIECE_BYTES);
    }
    return b;
}

/* ---- What is legal, and what is proposed ---- */

static int64_t longest_side(const jg_key *key) {
    return jg_max(jg_max(key->m, key->n), key->k);
}

static bool has_many_entries(const jg_key *key, const jg_device *device) {
    const bool is_small = key->m * key->n * key->k < TENSOR_CORE_PRODUCTS;
    return key->batch >= (int64_t)(is_small ? LEAST_SM_ENTRIES / 2 : LEAST_SM_ENTRIES) * device->sm_count;
}

static const char *reject_key_reason(const jg_key *key, const jg_device *device) {
    (void)device;
    const int bits = jg_type_bits(key->formats[JG_A].type);
    if (bits < 8 || bits != jg_type_bits(key->formats[JG_B].type) || jg_key_has_packed_weights(key) ||
        key->math == JITGEMM_MATH_SPLIT)
        return "the family takes inputs of one width in whole bytes, and neither packed weights nor split f32";
    if (jg_staged_scaling(key, JG_A) || jg_key_is_gated(key) || jg_key_is_grouped(key))
        return "the family has no scales of blocks, gates or groups";
    if (key->reproducible) return "reproducible sums are those of the other families";
    return key->formats[JG_D].order == JITGEMM_ROW_MAJOR ? NULL : "the family never swaps";
}

static bool suits_lanes(const jg_key *key, int lanes) {
    return lanes * jg_accumulator_bytes(key) <= JG_FULL_ALIGN_BYTES && key->k % lanes == 0 && key->n % lanes == 0 &&
           jg_key_extent(key, JG_A).inner % lanes == 0;
}

static bool suits_tile(const jg_config *config, jg_operand input, int side) {
    return config->knobs[TENSOR_CORES] || jg_key_is_k_major(config->key, input) || side % config->knobs[LANES] == 0;
}

static const char *reject_reason(const jg_config *config) {
    const jg_key *key = config->key;
    const int *knob = config->knobs;
    if (longest_side(key) > MAX_SIDE) return "the family takes sides of up to 48";
    if (knob[TENSOR_CORES] && jg_input_bits(key) != 16) return "the family gives the tensor cores only 16-bit inputs";
    if (!suits_lanes(key, knob[LANES])) return "K and each line are whole vectors, of at most 16 bytes of sums";
    if (!suits_tile(config, JG_A, knob[TILE_M]) || !suits_tile(config, JG_B, knob[TILE_N]))
        return "a tile is whole vectors of an input that is not K-major";
    if (knob[PDL] && config->device->sm < 90) return "PDL needs sm_90";
    return block_of(config).shared_bytes > config->device->shared_bytes_per_block
               ? "an entry does not fit in shared memory"
               : NULL;
}

static const char *doubt_reason(const jg_config *config) {
    return has_many_entries(config->key, config->device) ? NULL : "the family is for large batches";
}

/* Of the sides that give the same number of tiles, only the shortest. */
static void propose_tile_side(const jg_config *config, jg_operand input, jg_proposals *proposals) {
    const int64_t channels = jg_divide_up(jg_key_channels(config->key, input), side_unit(config, input));
    int64_t fewest_tiles = INT64_MAX;
    for (int side = 1; side <= knobs[TILE_M].max; ++side) {
        if (!suits_tile(config, input, side) || jg_divide_up(channels, side) >= fewest_tiles) continue;
        fewest_tiles = jg_divide_up(channels, side);
        jg_propose(proposals, side);
    }
}

static void propose(const jg_config *config, int knob, jg_proposals *proposals) {
    int lanes = knobs[LANES].max;
    switch (knob) {
    case TENSOR_CORES:
        jg_propose(proposals, 0);
        if (jg_input_bits(config->key) == 16) jg_propose(proposals, 1);
        break;
    case LANES:
        while (!suits_lanes(config->key, lanes)) lanes /= 2;
        jg_propose(proposals, lanes);
        break;
    case TILE_M: propose_tile_side(config, JG_A, proposals); break;
    case TILE_N: propose_tile_side(config, JG_B, proposals); break;
    case THREAD_TILES: { /* first what gives a block some 16 KiB to load and store */
        const int tile_bytes = 3 * tile_side(config, JG_A) * tile_side(config, JG_B) / tile_threads(config) *
                               jg_input_bits(config->key) / 8;
        int tiles = 1;
        while (tiles < knobs[THREAD_TILES].max / 2 && 2 * tiles * tile_bytes * JG_TINY_THREADS <= 16 << 10) tiles *= 2;
        jg_propose(proposals, tiles);
        jg_propose(proposals, 2 * tiles);
        jg_propose(proposals, (int)jg_max(tiles / 2, 1));
        break;
    }
    default:
        if (config->device->sm >= 90) jg_propose(proposals, JG_PDL_AFTER_LOADS);
        jg_propose(proposals, JG_PDL_OFF);
    }
}

/* ---- Orders of summation ---- */

static bool loads_by_threads(const jg_key *key) {
    (void)key;
    return false; /* K is never tiled */
}

static jg_sum_order sum_order(const jg_config *config) {
    return (jg_sum_order){.arithmetic = config->knobs[TENSOR_CORES] ? JG_SUM_STEPWISE : JG_SUM_BY_THREADS};
}

static void steer(const jg_config *config, const jg_sum_order *order, int knob, jg_proposals *proposals) {
    const bool is_stepwise = order->arithmetic == JG_SUM_STEPWISE && jg_input_bits(config->key) == 16;
    if (order->arithmetic != JG_SUM_BY_THREADS && !is_stepwise)
        proposals->count = 0;
    else if (knob == TENSOR_CORES)
        jg_propose_only(proposals, is_stepwise);
}

static bool fills_fragments(const jg_key *key) {
    const bool is_thin = jg_min(key->m, key->n) <= 8;
    return key->m * key->n * key->k >= (int64_t)(is_thin ? 2 : 1) * TENSOR_CORE_PRODUCTS;
}

/* Tensor cores keep the narrow types where an entry fills much of a fragment. Scalar multiply-adds would take longer
 * there than memory does. */
static bool rule_order(const jg_key *key, const jg_device *device, jg_sum_order *order) {
    if (longest_side(key) > USUAL_SIDE || !has_many_entries(key, device) || jg_input_bits(key) < 16 ||
        reject_key_reason(key, device) || (jg_input_bits(key) == 16 && fills_fragments(key)))
        return false;
    *order = (jg_sum_order){.arithmetic = JG_SUM_BY_THREADS};
    return true;
}

/* ---- Cost ---- */

/* Counted from the kernel's instructions, and not measured. Slots are a thread's, and rates are for one SM. */
static const struct {
    double start_us, memory_share;
    double block_us;                              /* that a block waits for memory, however idle its SM */
    double issue_rate, access_rate;               /* in slots, and in accesses to shared memory, a microsecond */
    double piece_slots, tile_slots, vector_slots; /* to copy a piece, set up a tile, and store a vector */
} counted = {
    .start_us = 2,
    .memory_share = 0.9,
    .block_us = 1.5,
    .issue_rate = 224000,
    .access_rate = 56000,
    .piece_slots = 24,
    .tile_slots = 40,
    .vector_slots = 24,
};

static double estimate_us(const jg_config *config, jg_features *features) {
    const jg_key *key = config->key;
    const jg_device *device = config->device;
    const int *knob = config->knobs;
    const block b = block_of(config);
    const bool is_warps = knob[TENSOR_CORES];
    const double k = (double)(is_warps ? jg_round_up(key->k, 16) : key->k), threads = tile_threads(config);
    const double sums = tile_side(config, JG_A) * tile_side(config, JG_B) / threads;
    const double values = k * (tile_side(config, JG_A) + tile_side(config, JG_B)) / threads;
    const double tiles =
        (double)jg_round_up((int64_t)b.entries * b.tiles_down * b.tiles_across * tile_threads(config), 32);
    const double pieces = (double)b.layouts[JG_D].offset / JG_TINY_PIECE_BYTES;
    const double elements = (double)(b.entries * key->m * key->n);

    const double product_slots =
        is_warps ? 1.0 / 16 : jg_key_operations_per_product(key) / 2 * (jg_is_f64(key) ? 2 : 1);
    const double value_loads = is_warps ? 1 : 1.0 / knob[LANES];
    const double value_slots = value_loads + is_warps + (jg_input_bits(key) < 32 || key->math == JITGEMM_MATH_TF32);
    const double slots = pieces * counted.piece_slots +
                         tiles * (counted.tile_slots + sums * (2 + k * product_slots) + values * value_slots) +
                         elements * (counted.vector_slots / knob[LANES] + 2 + jg_key_epilogue_issue_slots(key));
    const double accesses = 4 * pieces + tiles * (2 * sums + values * fmax(value_loads, jg_input_bits(key) / 64.0)) +
                            elements * jg_accumulator_bytes(key) / 4;

    const double sm_blocks = (double)jg_divide_up(jg_divide_up(key->batch, b.entries), device->sm_count);
    const int64_t resident = jg_min(device->shared_bytes_per_sm / (b.shared_bytes + JG_RESERVED_SHARED_BYTES), 12);
    const double busy_us = jg_overlapped_us(slots / counted.issue_rate, accesses / counted.access_rate);
    const double sm_us =
        jg_overlapped_us(sm_blocks * busy_us, ceil(sm_blocks / (double)resident) * (counted.block_us + busy_us));
    if (features) {
        JG_NOTE(features, TILE_M, tile_side(config, JG_A));
        JG_NOTE(features, TILE_N, tile_side(config, JG_B));
        JG_NOTE(features, BLOCKS_PER_SM, resident);
        JG_NOTE(features, WAVES, sm_blocks / (double)resident);
    }
    return counted.start_us + jg_overlapped_us(sm_us, jg_memory_floor_us(key, device) / counted.memory_share);
}

/* ---- The launch ---- */

static int64_t workspace_bytes(const jg_config *config) {
    (void)config;
    return 0;
}

static jg_reduction reduction(const int *knob) {
    (void)knob;
    return (jg_reduction){0};
}

static void outline_launch(const jg_config *config, jg_launch *launch) {
    const jg_key *key = config->key;
    const block b = block_of(config);
    const jg_tiny_arguments arguments = {
        .a.shared = b.layouts[JG_A],
        .b.shared = b.layouts[JG_B],
        .batch = (int)key->batch,
        .block_entries = b.entries,
        .k = (int)key->k,
        .pdl = config->knobs[PDL],
        .tiles_down = b.tiles_down,
        .tiles_across = jg_divisor_of(b.tiles_across),
        .tiles_per_entry = jg_divisor_of((int64_t)b.tiles_down * b.tiles_across),
        .sums = b.layouts[JG_D],
        .vectors_per_row = jg_divisor_of(key->n / config->knobs[LANES]),
        .rows = jg_divisor_of(key->m),
    };
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    jg_launch_plainly(launch, (int)jg_divide_up(key->batch, b.entries), JG_TINY_THREADS, &arguments, sizeof arguments);
    launch->shared_bytes = b.shared_bytes;
    launch->uses_pdl = arguments.pdl != JG_PDL_OFF;
}

/* Finds the longest runs. One run keeps its misalignment in shared memory, so it must start at a whole vector. */
static void bind_input(const jg_problem *problem, jg_operand input, int lanes, jg_tiny_input *own) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[input];
    const jg_extent extent = jg_key_extent(key, input);
    const int element_bytes = jg_type_bytes(key->formats[input].type);
    const bool is_indirect = jg_key_is_indirect(key, input);
    own->address = jg_storage_handle(key, input, storage);
    own->line_bytes = storage->ld * element_bytes;
    own->batch_bytes = storage->batch_stride * element_bytes;
    if (!is_indirect && storage->batch_stride == 0) own->shared.entry_bytes = 0;

    const bool joins_lines = storage->ld == extent.inner && own->shared.line_bytes == own->line_bytes;
    const int64_t runs = joins_lines ? 1 : extent.outer;
    own->run_bytes = (int)(extent.inner * extent.outer / runs) * element_bytes;
    own->runs_per_entry = jg_divisor_of(runs);
    own->pieces_per_run = jg_divisor_of(jg_divide_up(own->run_bytes, JG_TINY_PIECE_BYTES));
    own->is_one_run = !is_indirect && runs == 1 && own->batch_bytes == own->run_bytes &&
                      own->shared.entry_bytes == own->run_bytes &&
                      (own->address & (uint64_t)(lanes * element_bytes - 1)) == 0;
}

static void bind_launch(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch) {
    (void)workspace;
    jg_tiny_arguments *arguments = (jg_tiny_arguments *)launch->argument;
    bind_input(problem, JG_A, config->knobs[LANES], &arguments->a);
    bind_input(problem, JG_B, config->knobs[LANES], &arguments->b);
    arguments->conjugation = jg_describe_conjugation(problem);
    jg_describe_output(problem, launch, offsetof(jg_tiny_arguments, d));
}

const jg_family jg_family_tiny = {
    .name = "tiny",
    .knobs = knobs,
    .knob_count = KNOBS,
    .min_sm = JG_OLDEST_SM,
    .max_sm = INT32_MAX,
    .finds_alignments = true,
    .reject_key_reason = reject_key_reason,
    .propose = propose,
    .reject_reason = reject_reason,
    .doubt_reason = doubt_reason,
    .loads_by_threads = loads_by_threads,
    .sum_order = sum_order,
    .steer = steer,
    .rule_order = rule_order,
    .estimate_us = estimate_us,
    .workspace_bytes = workspace_bytes,
    .reduction = reduction,
    .outline_launch = outline_launch,
    .bind_launch = bind_launch,
};
