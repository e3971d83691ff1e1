#include "families/features.h"

#include "core/graph.h"
#include "families/operands.h"

#include <math.h>

void jg_note_key(const jg_key *key, jg_features *features) {
    JG_NOTE(features, ROWS, jg_key_channels(key, JG_A));
    JG_NOTE(features, COLUMNS, jg_key_channels(key, JG_B));
    JG_NOTE(features, K_BYTES, jg_k_bytes(key, JG_B));
    JG_NOTE(features, BATCH, key->batch);
    JG_NOTE(features, INPUT_BITS, jg_input_bits(key));
    JG_NOTE(features, WEIGHT_BITS, jg_weight_bits(key));
    JG_NOTE(features, MATH, key->math);
    JG_NOTE(features, IS_COMPLEX, jg_key_is_complex(key));
    JG_NOTE(features, D_BYTES, jg_type_bytes(key->formats[JG_D].type));
    JG_NOTE(features, A_IS_K_MAJOR, jg_key_is_k_major(key, JG_A));
    JG_NOTE(features, B_IS_K_MAJOR, jg_key_is_k_major(key, JG_B));
    JG_NOTE(features, D_IS_ROW_MAJOR, key->formats[JG_D].order == JITGEMM_ROW_MAJOR);
    JG_NOTE(features, A_ALIGN_BYTES, jg_line_align_bytes(key, JG_A));
    JG_NOTE(features, B_ALIGN_BYTES, jg_line_align_bytes(key, JG_B));
    JG_NOTE(features, D_ALIGN_BYTES, jg_line_align_bytes(key, JG_D));
    JG_NOTE(features, READS_MATRICES, jg_key_read_matrices(key) != 0);
    JG_NOTE(features, EPILOGUE_SLOTS, jg_key_epilogue_issue_slots(key));
    JG_NOTE(features, IS_INDIRECT, key->indirect != 0);
    JG_NOTE(features, IS_GROUPED, jg_key_is_grouped(key));
    JG_NOTE(features, SCALES_BLOCKS, jg_staged_scaling(key, JG_B) != 0);
    JG_NOTE(features, ENTRY_INPUT_BYTES, jg_key_input_bytes(key) / (double)key->batch);
}

void jg_note_tiling(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts,
                    jg_features *features) {
    const double waves = (double)counts->tiles / tiling->resident_workers;
    JG_NOTE(features, WORKER_ROWS, tiling->rows);
    JG_NOTE(features, WORKER_COLUMNS, tiling->columns);
    JG_NOTE(features, WORKER_READS, 1.0 / tiling->rows + 1.0 / tiling->columns);
    JG_NOTE(features, TILES_DOWN, counts->down);
    JG_NOTE(features, TILES_ACROSS, counts->across);
    JG_NOTE(features, FILLED_ROWS, jg_filled_share(config->key, JG_A, tiling->rows));
    JG_NOTE(features, FILLED_COLUMNS, jg_filled_share(config->key, JG_B, tiling->columns));
    JG_NOTE(features, STEP_BYTES, tiling->depth * jg_input_bits(config->key) / 8.0);
    JG_NOTE(features, STEPS, (double)counts->k_tiles / tiling->split_k);
    JG_NOTE(features, WAVES, waves);
    JG_NOTE(features, FILLED_WAVES, waves / ceil(waves));
    JG_NOTE(features, REDUCE, tiling->reduce);
    JG_NOTE(features, SPLIT_K, tiling->split_k);
    JG_NOTE(features, IS_PERSISTENT, tiling->persistent);
    JG_NOTE(features, BAND_TILES, tiling->raster_tiles);
    JG_NOTE(features, BANDS_ARE_COLUMNS, tiling->raster_by_columns);
}
