#include "plan/placement.h"

#include "plan/parts.h"
#include "plan/unfused.h"

bool jg_placement_fit(jg_placement *placement, const jg_problem *problem, const jg_passes *passes,
                      int64_t available_bytes) {
    const int64_t family_bytes = placement->workspace_bytes;
    for (;;) {
        const jg_problem *part = problem;
        jg_problem first;
        if (!jg_parts_is_whole(&problem->key, placement->part)) {
            first = jg_parts_at(problem, placement->part, (jg_block){0});
            part = &first;
        }
        int64_t bytes[JG_MATRICES] = {[JG_D] = passes->is_unfused ? jg_unfused_bytes(&part->key) : 0};
        placement->workspace_bytes = family_bytes;
        for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix) {
            if (matrix != JG_D && passes->repacks[matrix])
                bytes[matrix] = jg_repack_bytes(part, matrix, passes->repacks[matrix]);
            bytes[matrix] = jg_round_up(bytes[matrix], JG_WORKSPACE_ALIGN_BYTES);
            placement->offsets[matrix] = placement->workspace_bytes;
            placement->workspace_bytes += bytes[matrix];
        }
        if (placement->workspace_bytes <= jg_min(available_bytes, JG_REPACK_LIMIT_BYTES)) return true;

        /* Rows first where it is a tie or near one: B, cut too, would be copied again for each part of A. */
        const bool rows = 2 * (bytes[JG_A] + bytes[JG_D]) >= bytes[JG_B];
        if (!jg_parts_halve(&problem->key, &placement->part, rows) &&
            !(bytes[rows ? JG_B : JG_A] + bytes[JG_D] && jg_parts_halve(&problem->key, &placement->part, !rows)))
            return false;
    }
}

/* Most problems fit many times over, and an estimate has no time to lay those out. */
static bool surely_fits(const jg_key *key, const jg_passes *passes) {
    enum { MOST_GROWTH = 4 }; /* by widening and padding, unless lines are a few bytes long */
    double bytes = passes->is_unfused ? (double)jg_unfused_bytes(key) : 0;
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (passes->repacks[input]) bytes += MOST_GROWTH * jg_key_operand_bytes(key, input);
    return bytes <= (double)JG_DEFAULT_WORKSPACE_BYTES;
}

jg_block jg_placement_likely_part(const jg_key *key, const jg_passes *passes) {
    const jg_block whole = {key->batch, key->m, key->n};
    if (surely_fits(key, passes)) return whole;
    const jg_problem packed = jg_problem_packed(key);
    jg_placement placement = {.part = whole};
    (void)jg_placement_fit(&placement, &packed, passes, JG_DEFAULT_WORKSPACE_BYTES);
    return placement.part;
}

double jg_placement_passes_us(const jg_key *key, const jg_passes *passes, jg_block part, const jg_device *device) {
    double time_us = jg_repack_estimate_us(key, passes->repacks, device);
    if (part.column < key->n)
        time_us += (double)(jg_divide_up(key->m, part.row) - 1) *
                   jg_repack_estimate_us(key, (jg_repack[]){JG_REPACK_NONE, passes->repacks[JG_B]}, device);
    return time_us + (passes->is_unfused ? jg_unfused_estimate_us(key, device) : 0);
}
