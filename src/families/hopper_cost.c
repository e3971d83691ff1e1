/* What a block of the Hopper kernel costs. */
#include "families/cost.h"
#include "families/hopper.h"

/* Fitted to times on an H100. Rates are in bytes, or elements of D, a microsecond. */
static const struct {
    double tensor_share;                                    /* of the peak, at the clock that full load leaves */
    double thin_step_cost;                                  /* of K tiles under 128 bytes */
    double padding_gain;                                    /* multiplying zeros takes less power */
    double operand_rate;                                    /* at which wgmma reads shared memory */
    double operand_drag;                                    /* the power that those reads take */
    double step_us;                                         /* of barriers, for each K tile */
    double lone_step_us;                                    /* more where no other consumer fills the gaps */
    double lone_scalar_cost, lone_f64_cost, lone_tf32_cost; /* where no other warp fills the gaps */
    double f64_step_us;                                     /* of waiting for a stage and releasing it */
    double scaled_step_us;                                  /* likewise, and of loading block scales */
    double lone_dequantising_cost;                          /* likewise */
    double lone_dequantising_us;                            /* likewise, for each stage */
    double dequantising_drag;
    double waiting_drag;     /* adds to operand_drag where consumers wait for their multiplications */
    double wait_us;          /* that a consumer spends on each group of multiplications that it waits for */
    double wait_register_us; /* and on each register that it then loads or promotes */
    double waiting_dequantising_cost;
    double fill_rate;      /* into one SM */
    double zero_fill_cost; /* of a byte outside the matrix, against one inside */
    double box_us;
    double narrow_box_cost;    /* of boxes whose lines are under 128 bytes */
    double split_line_us[3];   /* for each line of a box that is aligned to only 16, 32 or 64 bytes */
    double split_read_cost[3]; /* of L2's time, likewise */
    double padding_read_cost;  /* of a byte that fills up a panel, against one that is needed */
    double chunk_us;           /* for each that a producer thread moves through registers */
    double chunk_wait_us;
    double gathered_chunk_us;
    double element_us;       /* for each that a producer thread copies */
    double element_issue_us; /* that this takes from the warps that multiply */
    double load_us;          /* from a stage's release to its refill */
    double least_step_us;
    double shallow_ring_drag;
    double start_us;
    double first_fill_cost;
    double multicast_us;
    double store_rate; /* by TMA */
    double row_store_rate;
    double row_ends_elements; /* that take as long as the two ends of a row */
    double thread_store_rate;
    double line_store_rate; /* likewise, to a misaligned D */
    double partial_store_rate;
    double split_us;
    double split_rate; /* for each consumer */
    double between_us;
    double between_share; /* of a tile's store, that holds up the next */
    double deferred_share;
    double ping_pong_share;
    double shared_sm_share;
} fitted = {
    .tensor_share = 0.905,
    .thin_step_cost = 1.07,
    .padding_gain = 0.0424,
    .operand_rate = 479000,
    .operand_drag = 0.0301,
    .step_us = 0.00171,
    .lone_step_us = 0.00229,
    .lone_scalar_cost = 0.114,
    .lone_f64_cost = 0.683,
    .lone_tf32_cost = 0.636,
    .f64_step_us = 0.0503,
    .scaled_step_us = 0.0662,
    .lone_dequantising_cost = 0.0684,
    .lone_dequantising_us = 0.152,
    .dequantising_drag = 0.206,
    .waiting_drag = 0.11,
    .wait_us = 0.069,
    .wait_register_us = 0.00166,
    .waiting_dequantising_cost = 1.39,
    .fill_rate = 170000,
    .zero_fill_cost = 4.13,
    .box_us = 0.00722,
    .narrow_box_cost = 1.82,
    .split_line_us = {0.00261, 0.0013, 0.00127},
    .split_read_cost = {0.448, 0.38, 0.263},
    .padding_read_cost = 1.92,
    .chunk_us = 0.0676,
    .chunk_wait_us = 0.668,
    .gathered_chunk_us = 0.0185,
    .element_us = 0.0176,
    .element_issue_us = 0.00752,
    .load_us = 0.811,
    .least_step_us = 0.111,
    .shallow_ring_drag = 0.618,
    .start_us = 2.94,
    .first_fill_cost = 0.131,
    .multicast_us = 0.172,
    .store_rate = 61800,
    .row_store_rate = 13100,
    .row_ends_elements = 102,
    .thread_store_rate = 2120,
    .line_store_rate = 4350,
    .partial_store_rate = 11000,
    .split_us = 0.87,
    .split_rate = 1590,
    .between_us = 0.28,
    .between_share = 0.754,
    .deferred_share = 0.791,
    .ping_pong_share = 0.27,
    .shared_sm_share = 0.611,
};

/* Of the tensor cores' time, for one K tile. */
static double peak_us(const jg_config *config, const jg_tiling *tiling) {
    return jg_key_operations_per_product(config->key) * config->knobs[TILE_M] * config->knobs[TILE_N] * tiling->depth /
           jg_sm_operations_per_us(config->key, config->device) / fitted.tensor_share;
}

/* What a K tile takes a consumer that waits for each group of its multiplications. */
static double waiting_us(const jg_config *config, const jg_hopper_block *b, const jg_tiling *tiling) {
    const int *knob = config->knobs;
    const double groups =
        (double)b->consumer_rows / JG_WGMMA_ROWS * (double)jg_divide_up(knob[TILE_K_BYTES], JG_GROUP_K_BYTES);
    const int registers =
        JG_MULTIPLY_REGISTERS(jg_promotes(config->key), 3 * parts_of_a(config->key), knob[TILE_N], knob[TILE_K_BYTES]) +
        3 * column_scale_registers(config);
    return peak_us(config, tiling) * b->consumer_rows / knob[TILE_M] +
           groups * (column_passes(config) * fitted.wait_us + registers * fitted.wait_register_us) +
           fitted.waiting_dequantising_cost * jg_dequantising_us(config->key, b->consumer_rows, tiling->depth);
}

/* For one K tile. Each wgmma reads its 64 rows of A, and all of B, from shared memory. */
static double multiply_us(const jg_config *config, const jg_hopper_block *b, const jg_tiling *tiling) {
    const int *knob = config->knobs;
    const double filled =
        jg_filled_share(config->key, JG_A, tiling->rows) * jg_filled_share(config->key, JG_B, tiling->columns);
    const double tensor_us = peak_us(config, tiling);
    const int warps = knob[PING_PONG] ? 1 : knob[CONSUMERS] * knob[BLOCKS_PER_SM]; /* for each scheduler */
    if (!uses_wgmma(config->key)) {
        const double lone_cost = jg_is_f64(config->key)                   ? fitted.lone_f64_cost
                                 : jg_key_multiplies_scalars(config->key) ? fitted.lone_scalar_cost
                                                                          : fitted.lone_tf32_cost;
        return tensor_us / jg_warp_peak_share(config->key, b->consumer_rows / 4, knob[TILE_N]) *
                   (1 + lone_cost / warps / warps) +
               fitted.element_issue_us * b->copied_elements +
               (jg_key_multiplies_scalars(config->key) ? fitted.step_us : fitted.f64_step_us);
    }
    const double a_reads =
        jg_weight_bits(config->key) ? jg_weight_bits(config->key) / 16.0 : 1 + 2 * parts_of_a(config->key);
    const int b_reads = config->key->math == JITGEMM_MATH_SPLIT ? 3 : 1;
    const double passes = config->key->math == JG_MATH_F16_PAIRS ? 1.5 : 1;
    const double operand_us = passes * knob[TILE_M] / JG_WGMMA_ROWS *
                              (a_reads * JG_WGMMA_ROWS + b_reads * knob[TILE_N]) * knob[TILE_K_BYTES] /
                              fitted.operand_rate;
    const bool lone = knob[CONSUMERS] == 1 || knob[PING_PONG];
    const double dequantising_us =
        jg_dequantising_us(config->key, knob[TILE_M], tiling->depth) * (1 + fitted.lone_dequantising_cost / warps) +
        (jg_weight_bits(config->key) > 0) * fitted.lone_dequantising_us / warps;
    return jg_overlapped_us(fitted.dequantising_drag * dequantising_us +
                                tensor_us * (knob[TILE_K_BYTES] < 128 ? fitted.thin_step_cost : 1) *
                                    (1 - fitted.padding_gain * (1 - filled)) +
                                (fitted.operand_drag + waits_for_groups(config->key) * fitted.waiting_drag) *
                                    operand_us,
                            jg_overlapped_us(operand_us, dequantising_us)) +
           fitted.step_us + lone * fitted.lone_step_us;
}

static double fill_us(const jg_config *config, const jg_hopper_block *b, const jg_tiling *tiling) {
    double time_us = fitted.chunk_us * b->register_chunks + fitted.gathered_chunk_us * b->gathered_chunks +
                     fitted.element_us * b->copied_elements;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const double filled = jg_key_is_k_major(config->key, input)
                                  ? 1
                                  : jg_filled_share(config->key, input, input == JG_A ? tiling->rows : tiling->columns);
        const jg_operand_tile *tile = &b->tiles[input];
        const double cost =
            filled + fitted.zero_fill_cost * (1 - filled) + (tile->panel_bytes < 128) * fitted.narrow_box_cost;
        time_us += tile->bytes * cost / fitted.fill_rate + tile->parts * tile->panels * fitted.box_us;
    }
    return time_us;
}

/* 0, 1 or 2 if the lines of an input's boxes straddle L2's lines and start on multiples of only 16, 32 or 64 bytes;
 * else -1. */
static int straddling_of(const jg_key *key, const jg_hopper_block *b, jg_operand input) {
    const jg_operand_tile *tile = &b->tiles[input];
    const int64_t line_bytes = jg_type_span_bytes(key->formats[input].type, jg_key_extent(key, input).inner);
    const int64_t starts = tile->panel_bytes | jg_line_align_bytes(key, input) |
                           (line_bytes > tile->line_bytes ? tile->line_bytes & -16 : 0);
    const int align_log = __builtin_ctzll((uint64_t)starts);
    return has_boxes(key, input) && 1 << align_log < tile->panel_bytes ? align_log - 4 : -1;
}

/* Such lines load slower, which only multicast can offset. */
static double split_lines_us(const jg_config *config, const jg_hopper_block *b) {
    double time_us = 0;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jg_operand_tile *tile = &b->tiles[input];
        const int straddling = straddling_of(config->key, b, input);
        if (straddling >= 0)
            time_us += fitted.split_line_us[straddling] * tile->lines * tile->panels * tile->parts /
                       config->knobs[input == JG_A ? CLUSTER_N : CLUSTER_M];
    }
    return time_us;
}

/* TMA reads whole panels, and asks L2 twice for a line that straddles. */
static double excess_reads(const jg_config *config, const jg_hopper_block *b, jg_operand input) {
    const jg_operand_tile *tile = &b->tiles[input];
    const int straddling = straddling_of(config->key, b, input);
    const double padding = (double)tile->panels * tile->panel_bytes / tile->line_bytes - 1;
    return fitted.padding_read_cost * padding + (straddling >= 0 ? fitted.split_read_cost[straddling] : 0);
}

static double store_us(const jg_config *config) {
    const jg_key *key = config->key;
    const jg_format *d = &key->formats[JG_D];
    const int *knob = config->knobs;
    const int rows = jg_d_side(key, JG_A, knob[TILE_M]), columns = d_tile_n(config);
    const double elements = rows * columns;
    if (knob[REDUCE] == JG_REDUCE_CLUSTER_SPLIT_K)
        return fitted.split_us + elements / (knob[CONSUMERS] * fitted.split_rate);
    if (knob[REDUCE] == JG_REDUCE_SPLIT_K) return elements / fitted.partial_store_rate;
    const bool reads_by_threads = jg_key_read_matrices(key) && !knob[STAGE_OPERANDS];
    if (is_aligned(key, JG_D) && !reads_by_threads)
        return rows * (double)jg_round_up(columns, slab_columns(config)) * written_matrices(key).all_bytes /
               fitted.store_rate;
    const bool by_rows =
        JG_STORES_ROWS(columns, jg_type_bytes(d->type), d->order == JITGEMM_ROW_MAJOR, d->align_bytes) &&
        (jg_key_read_matrices(key) | jg_key_written_matrices(key)) == 1U << JG_D;
    return by_rows ? rows * (columns + fitted.row_ends_elements) / fitted.row_store_rate
                   : elements / (is_aligned(key, JG_D) ? fitted.thread_store_rate : fitted.line_store_rate);
}

/* Staged matrices take the place of K tiles in the ring. */
static double staging_us(const jg_config *config) {
    const int elements = jg_d_side(config->key, JG_A, config->knobs[TILE_M]) * d_tile_n(config);
    return elements * jg_matrix_set_of(config->key, staged_matrices(config)).all_bytes / fitted.fill_rate;
}

static void note_knobs(const int *knob, jg_features *features) {
    JG_NOTE(features, TILE_M, knob[TILE_M]);
    JG_NOTE(features, TILE_N, knob[TILE_N]);
    JG_NOTE(features, CLUSTER_M, knob[CLUSTER_M]);
    JG_NOTE(features, CLUSTER_N, knob[CLUSTER_N]);
    JG_NOTE(features, WARPS, 4 * knob[CONSUMERS]);
    JG_NOTE(features, STAGES, knob[STAGES]);
    JG_NOTE(features, PING_PONG, knob[PING_PONG]);
    JG_NOTE(features, DEFERS_STORES, knob[DEFER_STORES]);
    JG_NOTE(features, STAGES_OPERANDS, knob[STAGE_OPERANDS]);
    JG_NOTE(features, PDL, knob[PDL]);
}

double jg_hopper_estimate_us(const jg_config *config, jg_features *features) {
    const int *knob = config->knobs;
    const jg_hopper_block b = jg_hopper_block_of(config);
    const jg_tiling tiling = jg_hopper_tiling_of(config, &b);
    const double fill = jg_overlapped_us(fill_us(config, &b, &tiling), split_lines_us(config, &b)),
                 store =
                     store_us(config) + staging_us(config) + jg_epilogue_us(config->key, knob[TILE_M], knob[TILE_N]);
    const double exposed_share = knob[PING_PONG]           ? fitted.ping_pong_share
                                 : knob[DEFER_STORES]      ? fitted.deferred_share
                                 : knob[BLOCKS_PER_SM] > 1 ? fitted.shared_sm_share
                                                           : fitted.between_share;
    const double least_step_us = waits_for_groups(config->key) ? waiting_us(config, &b, &tiling) : fitted.least_step_us;
    /* With deferred stores the main loop is not unrolled, and sends slabs while the tensor cores wait. */
    const bool scales_blocks = jg_staged_scaling(config->key, JG_B) && knob[TILE_M] * knob[TILE_N] > 64 * 128;
    const double multiply =
        multiply_us(config, &b, &tiling) + scales_blocks * fitted.scaled_step_us * (1 + knob[DEFER_STORES]);
    /* A stage of f64, or a large one with block scales, lasts longer than a load, so two more behind it are enough. */
    const double ring_drag =
        (jg_is_f64(config->key) || scales_blocks) && knob[STAGES] > 2 ? 0 : fitted.shallow_ring_drag;
    const jg_block_cost cost = {
        .worker_blocks = b.plane_blocks,
        .blocks_per_sm = knob[BLOCKS_PER_SM],
        .steps_in_flight = b.register_chunks ? 1 : knob[STAGES],
        .start_us = fitted.start_us + fitted.first_fill_cost * fill + (b.plane_blocks > 1) * fitted.multicast_us,
        .step_us = jg_overlapped_us(jg_overlapped_us(multiply, fill), least_step_us / knob[BLOCKS_PER_SM]) *
                   (1 + ring_drag / knob[STAGES] / knob[STAGES]),
        .step_wait_us = b.register_chunks ? fitted.chunk_wait_us + fill : (fitted.load_us + fill) / (knob[STAGES] - 1),
        .between_us = exposed_share * (fitted.between_us + store),
        .tile_least_us = fitted.between_us + store * (is_aligned(config->key, JG_D) ? 1 : knob[BLOCKS_PER_SM]),
        .finish_us = store,
        .excess_reads = {excess_reads(config, &b, JG_A), excess_reads(config, &b, JG_B)},
    };
    if (features) {
        note_knobs(knob, features);
        JG_NOTE(features, MULTIPLY_SHARE, multiply / cost.step_us);
        JG_NOTE(features, FILL_SHARE, fill / cost.step_us);
    }
    return jg_estimate_us(config, &tiling, &cost, features);
}
