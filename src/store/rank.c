#include "store/rank.h"

#include <math.h>
#include <string.h>

#define COMPARE(first, second) (((first) > (second)) - ((first) < (second)))

static bool is_pin(const jg_ranked *row) {
    return row->choice.state == JG_PINNED;
}

/* Positive if the first ranks higher. */
static int compare_ranks(const jg_ranked *first, const jg_ranked *second) {
    const jg_choice *left = &first->choice, *right = &second->choice;
    if (first->usability != second->usability) return COMPARE(first->usability, second->usability);
    if (left->state != right->state) return COMPARE(left->state, right->state);
    return left->search != right->search ? COMPARE(left->search, right->search) : COMPARE(left->effort, right->effort);
}

/* ---- Serving ---- */

/* What the user pinned or retuned serves whatever the seed's search found. A seed that a newer search has made since
 * then is not what the retune was meant to replace. */
static bool serves_before_seed(const jg_ranked *own, const jg_ranked *seed) {
    if (is_pin(own) || is_pin(seed)) return is_pin(own);
    const bool is_renewed = seed->choice.search > own->choice.search && strcmp(seed->stored_at, own->stored_at) > 0;
    return (own->is_retuned && !is_renewed) || compare_ranks(own, seed) >= 0;
}

bool jg_rank_serves_before(const jg_ranked *first, const jg_ranked *second) {
    if (first->is_borrowed != second->is_borrowed) return second->is_borrowed;
    if (first->is_in_seed != second->is_in_seed)
        return second->is_in_seed ? serves_before_seed(first, second) : !serves_before_seed(second, first);
    const int order = compare_ranks(first, second);
    return order ? order > 0 : strcmp(first->stored_at, second->stored_at) < 0;
}

/* ---- Replacing ---- */

static double time_or_infinity_us(const jg_ranked *row) {
    return row->choice.time_us > 0 ? row->choice.time_us : INFINITY;
}

/* A total order of the rows' contents. Taking a maximum is commutative, associative and idempotent, and so then is
 * merging. */
static bool wins_tie_in_merge(const jg_ranked *offer, const jg_ranked *incumbent) {
    int order = COMPARE(time_or_infinity_us(incumbent), time_or_infinity_us(offer));
    if (!order) order = strcmp(incumbent->stored_at, offer->stored_at);
    if (!order) order = jg_choice_compare_kernels(&incumbent->choice, &offer->choice);
    return order ? order > 0 : offer->trial_count > incumbent->trial_count;
}

/* For two rows that are equally usable. */
static bool replaces_peer(const jg_ranked *offer, const jg_ranked *incumbent, jg_writer writer) {
    const int order = compare_ranks(offer, incumbent);
    switch (writer) {
    case JG_BY_CALL:
    case JG_BY_IMPORT: return order > 0;
    case JG_BY_TUNE: return order >= 0 && !is_pin(incumbent);
    case JG_BY_RETUNE: return !is_pin(incumbent);
    case JG_BY_FORCING: return true;
    default: return order ? order > 0 : wins_tie_in_merge(offer, incumbent);
    }
}

/* A call has no way to tell the user of a lost pin, so it leaves even a stale one. */
jg_ruling jg_rank_rule(const jg_ranked *offer, const jg_ranked *incumbent, jg_writer writer) {
    const bool must_stay = incumbent->usability == JG_NEWER
                               ? !incumbent->is_from_source
                               : incumbent->usability == JG_STALE && is_pin(incumbent) && writer == JG_BY_CALL;
    if (must_stay) return offer->usability == JG_USABLE ? JG_BLOCKED : JG_OUTRANKED;
    if (offer->usability != incumbent->usability)
        return offer->usability > incumbent->usability ? JG_TAKEN : JG_OUTRANKED;
    return replaces_peer(offer, incumbent, writer) ? JG_TAKEN : JG_OUTRANKED;
}

void jg_rank_report(const jg_logger *logger, const char *problem, const char *device, const jg_ranked *offer,
                    const jg_ranked *incumbent, jg_ruling ruling) {
    const jg_ranked *kept = ruling == JG_TAKEN ? offer : incumbent, *lost = ruling == JG_TAKEN ? incumbent : offer;
    if (ruling == JG_BLOCKED)
        jg_log(logger, JITGEMM_LOG_WARN,
               "%s on %s: the %s choice is left out, since this version does not understand the stored one", problem,
               device, jg_state_name(offer->choice.state));
    else if (is_pin(lost) && (!is_pin(kept) || jg_choice_compare_kernels(&kept->choice, &lost->choice) != 0))
        jg_log(logger, JITGEMM_LOG_WARN, "%s on %s: the %s pin %s%s %s the %s choice %s", problem, device,
               lost == offer ? "incoming" : "stored", jg_settings_describe(&lost->choice.winner).text,
               lost->usability == JG_USABLE ? "" : ", which this version cannot use,",
               lost == offer ? "is left out for" : "is replaced by", jg_state_name(kept->choice.state),
               jg_settings_describe(&kept->choice.winner).text);
}
