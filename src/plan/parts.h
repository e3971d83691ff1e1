/* A problem is launched in parts if it is too large for one launch, or for its repacked inputs to fit the workspace.
 * K is never cut, so each element is still rounded once. */
#pragma once

#include "core/problem.h"

/* The key of a part of that size. */
static inline jg_key jg_parts_key(const jg_key *key, jg_block size) {
    jg_key part = *key;
    part.batch = size.batch;
    part.m = size.row;
    part.n = size.column;
    return part;
}

/* The largest part that one launch can take. */
jg_block jg_parts_largest(const jg_key *key);

/* Halves the batch or, where that is 1 or groups, the rows or the columns. False if that side is too short to be worth
 * it, or is grouped or gated. */
bool jg_parts_halve(const jg_key *key, jg_block *size, bool rows);

/* Halves the batch or the longer side, or else the other side. False if none can be halved. */
bool jg_parts_halve_either(const jg_key *key, jg_block *size);

/* Steps `start` to the next part, columns first. False after the last. */
bool jg_parts_advance(const jg_key *key, jg_block size, jg_block *start);

/* The part at `start`, which is smaller than `size` at the problem's edges. */
jg_problem jg_parts_at(const jg_problem *problem, jg_block size, jg_block start);

static inline bool jg_parts_is_whole(const jg_key *key, jg_block size) {
    return size.batch == key->batch && size.row == key->m && size.column == key->n;
}
