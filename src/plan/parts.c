#include "plan/parts.h"

#include "core/family.h"

enum { PART_STEP = 256 }; /* keeps alignments, and whole tiles */

bool jg_parts_halve(const jg_key *key, jg_block *size, bool rows) {
    if (size->batch > 1 && !jg_key_is_grouped(key)) {
        size->batch = jg_divide_up(size->batch, 2);
        return true;
    }
    const jg_fusion *fusion = &key->fusions[rows ? JG_A : JG_B];
    int64_t *side = rows ? &size->row : &size->column;
    if (*side <= PART_STEP || key->indirect || fusion->is_gated || fusion->is_grouped) return false;
    *side = jg_round_up(jg_divide_up(*side, 2), PART_STEP);
    return true;
}

bool jg_parts_halve_either(const jg_key *key, jg_block *size) {
    const bool rows = size->row > size->column;
    return jg_parts_halve(key, size, rows) || jg_parts_halve(key, size, !rows);
}

static int64_t most_tiles(const jg_key *key, jg_block size) {
    const int64_t down = jg_divide_up(size.row, 8);
    return (jg_key_is_grouped(key) ? down + size.batch : down * size.batch) * jg_divide_up(size.column, 8);
}

/* A supported key has no gated or grouped side that would have to be cut, but one from a file may. */
jg_block jg_parts_largest(const jg_key *key) {
    jg_block size = {jg_min(key->batch, JG_LAUNCH_SIZE_LIMIT), jg_min(key->m, JG_LAUNCH_SIZE_LIMIT),
                     jg_min(key->n, JG_LAUNCH_SIZE_LIMIT)};
    while (most_tiles(key, size) > JG_LAUNCH_TILE_LIMIT)
        if (!jg_parts_halve_either(key, &size)) break;
    return size;
}

bool jg_parts_advance(const jg_key *key, jg_block size, jg_block *start) {
    if ((start->column += size.column) < key->n) return true;
    start->column = 0;
    if ((start->row += size.row) < key->m) return true;
    start->row = 0;
    return (start->batch += size.batch) < key->batch;
}

jg_problem jg_parts_at(const jg_problem *problem, jg_block size, jg_block start) {
    const jg_key *key = &problem->key;
    return jg_problem_part(problem, start,
                           (jg_block){jg_min(size.batch, key->batch - start.batch),
                                      jg_min(size.row, key->m - start.row),
                                      jg_min(size.column, key->n - start.column)});
}
