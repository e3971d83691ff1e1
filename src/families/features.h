/* Notes the features of core/features.h that all families share. */
#pragma once

#include "families/schedule.h"

void jg_note_key(const jg_key *key, jg_features *features);
void jg_note_tiling(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts,
                    jg_features *features);
