#include "cover.h"

#include <criterion/criterion.h>

#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 200, POOL_SIZE = 16384, KEPT_ONE_IN = 64, MAX_VALUE = 1024 };
enum { SMALL_TILE_ELEMENTS = 64 * 64, LARGE_TILE_ELEMENTS = 128 * 128 };

typedef struct knob_values {
    int uses[JG_MAX_KNOBS][MAX_VALUE + 1][2]; /* the last index is 1 for a large tile */
} knob_values;

typedef struct pool {
    generator random;
    jg_key key;
    knob_values seen, covered;
    int count;
    keyed_candidate entries[POOL_SIZE];
} pool;

typedef struct novelty {
    int new_values;
    double rarity; /* greater the less its values were used */
} novelty;

/* Of the candidate's values against the set, to which `added_uses` are then added. A tile's own sides count at any
 * size. */
static novelty compare(knob_values *set, const jg_candidate *candidate, int added_uses) {
    const int rows = jg_candidate_find_knob(candidate->family, "tile_m");
    const int columns = jg_candidate_find_knob(candidate->family, "tile_n");
    const int elements = candidate->knobs[rows] * candidate->knobs[columns];
    const bool is_large = elements >= LARGE_TILE_ELEMENTS, is_middling = !is_large && elements > SMALL_TILE_ELEMENTS;
    novelty found = {0};
    for (int index = JG_PLAN_KNOBS; index < jg_candidate_knob_count(candidate->family); ++index) {
        const bool is_side = index == rows || index == columns;
        if (jg_candidate_knob(candidate->family, index)->kind != JG_KNOB_COMPILED || (is_middling && !is_side))
            continue;
        int *uses = &set->uses[index - JG_PLAN_KNOBS][candidate->knobs[index]][is_large && !is_side];
        found.new_values += *uses == 0;
        found.rarity += 1.0 / (1 + *uses);
        *uses += added_uses;
    }
    return found;
}

static void offer(void *closure, const jg_candidate *candidate) {
    pool *p = closure;
    if (compare(&p->seen, candidate, 1).new_values > 0 || (p->count < POOL_SIZE / 2 && one_in(&p->random, KEPT_ONE_IN)))
        p->entries[p->count++] = (keyed_candidate){p->key, *candidate};
}

/* NULL once all is covered. Ties go to rare values, so that the many widths of a tile meet different knobs. */
static const keyed_candidate *most_new(pool *p) {
    const keyed_candidate *best = NULL;
    novelty most = {.new_values = 1};
    for (const keyed_candidate *entry = p->entries; entry < p->entries + p->count; ++entry) {
        const novelty own = compare(&p->covered, &entry->candidate, 0);
        if (own.new_values > most.new_values || (own.new_values == most.new_values && own.rarity > most.rarity))
            best = entry, most = own;
    }
    return best;
}

int cover_family(const jg_family *family, const jg_device *device, keyed_candidate cover[MAX_COVER_SIZE]) {
    cr_assert(jg_candidate_find_knob(family, "tile_m") >= 0 && jg_candidate_find_knob(family, "tile_n") >= 0);
    for (int index = 0; index < family->knob_count; ++index)
        cr_assert(family->knobs[index].kind != JG_KNOB_COMPILED || family->knobs[index].max <= MAX_VALUE);
    jg_settings forced = {0};
    snprintf(forced.family, sizeof forced.family, "%s", family->name);

    pool *p = calloc(1, sizeof *p);
    for (int round = 0; round < KEYS; ++round) {
        jg_error error;
        p->key = sample_key(&p->random, 14);
        if (p->key.program.node_count) continue; /* a long program may spill whatever the knobs */
        (void)jg_propose_all(&(jg_wanted){&p->key, device, .forced = &forced}, offer, p, &error);
    }
    int count = 0;
    for (const keyed_candidate *best; (best = most_new(p)); cover[count++] = *best) {
        cr_assert_lt(count, MAX_COVER_SIZE);
        compare(&p->covered, &best->candidate, 1);
    }
    free(p);
    return count;
}
