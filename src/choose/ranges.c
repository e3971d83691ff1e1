#include "choose/ranges.h"

#include <xxhash.h>

typedef enum tally_kind { VALUE_SEEN, VALUES_OF_SIZE, SEARCHES_OF_LINE } tally_kind;

/* With the mutex held. Alignments are left out, since they change with the sizes. NULL if there is no such tally, and
 * none `may_start` or fits. */
static int *tally(jg_ranges *ranges, tally_kind kind, jg_size size, jg_key key, bool may_start) {
    for (jg_size other = JG_M; other < JG_SIZES; ++other)
        if (other == size ? kind != VALUE_SEEN : kind != SEARCHES_OF_LINE) jg_key_set_size(&key, other, 0);
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) key.formats[operand].align_bytes = 0;
    const uint64_t name = XXH3_64bits_withSeed(&key, sizeof key, (uint64_t)kind * JG_SIZES + size) | 1;

    size_t place = (name >> 1) % JG_RANGE_TALLIES;
    while (ranges->tallies[place].name && ranges->tallies[place].name != name) place = (place + 1) % JG_RANGE_TALLIES;
    if (!ranges->tallies[place].name) {
        if (!may_start || ranges->tally_count >= JG_RANGE_TALLIES * 3 / 4) return NULL;
        ranges->tallies[place].name = name;
        ++ranges->tally_count;
    }
    return &ranges->tallies[place].count;
}

/* False if the value is new, and there is no room for it. Then the size is changing from now on. */
static bool note_value(jg_ranges *ranges, const jg_key *key, jg_size size, bool *is_changing) {
    int *values = tally(ranges, VALUES_OF_SIZE, size, *key, true);
    int *seen = tally(ranges, VALUE_SEEN, size, *key, values && *values < JG_EXACT_VALUES);
    if (values && !(seen && *seen) && *values <= JG_EXACT_VALUES) ++*values;
    if (seen) *seen = 1;
    *is_changing = !values || !seen || *values > JG_EXACT_VALUES;
    return seen != NULL;
}

static int64_t rung_from(int64_t value, int rungs_per_octave) {
    return jg_round_up(value, jg_max(1, jg_power_of_two_from(value) / 2 / rungs_per_octave));
}

jg_target jg_ranges_target(jg_ranges *ranges, const jg_key *key) {
    bool is_changing[JG_SIZES], is_exact = true;
    pthread_mutex_lock(&ranges->mutex);
    for (jg_size size = JG_M; size < JG_SIZES; ++size) is_exact &= note_value(ranges, key, size, &is_changing[size]);
    pthread_mutex_unlock(&ranges->mutex);

    jg_target target = {*key, 0};
    if (is_exact) return target;
    for (jg_size size = JG_M; size < JG_SIZES; ++size) target.changing_sizes += is_changing[size];
    const int rungs_per_octave = target.changing_sizes == 1 ? JG_RUNGS_PER_OCTAVE : 1;
    for (jg_size size = JG_M; size < JG_SIZES; ++size)
        if (is_changing[size]) jg_key_set_size(&target.key, size, rung_from(jg_key_size(key, size), rungs_per_octave));
    return target;
}

bool jg_ranges_allow(jg_ranges *ranges, const jg_target *target) {
    pthread_mutex_lock(&ranges->mutex);
    const bool allowed = ranges->searches < JG_MAX_SEARCHES &&
                         (target->changing_sizes < 2 || ranges->coarse_searches < JG_MAX_COARSE_SEARCHES);
    pthread_mutex_unlock(&ranges->mutex);
    return allowed;
}

bool jg_ranges_count_search(jg_ranges *ranges, const jg_target *target) {
    bool is_frugal = target->changing_sizes > 0;
    pthread_mutex_lock(&ranges->mutex);
    ++ranges->searches;
    ranges->coarse_searches += target->changing_sizes > 1;
    for (jg_size size = JG_M; size < JG_SIZES && target->changing_sizes == 0; ++size) {
        int *searches = tally(ranges, SEARCHES_OF_LINE, size, target->key, true);
        is_frugal |= !searches || ++*searches > JG_FULL_SEARCHES_PER_LINE;
    }
    pthread_mutex_unlock(&ranges->mutex);
    return is_frugal;
}
