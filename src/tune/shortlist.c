#include "tune/shortlist.h"

#include "families/families.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POOL_SIZE = 2048, KEPT_WITHOUT_WORKSPACE = 16, KEPT_PER_FAMILY = 64, ADMITTED_RANKS = 512, MAX_FAMILIES = 8 };

static const double likeness_per_knob = 0.5; /* what remains of likeness for each knob that differs */
static const double crowding_cost = 0.045;   /* as a share of time, for being just like an earlier pick */
static const double prior_weight = 0.05;     /* of the mean error, against those of similar candidates */

/* A specialised family whose best estimate is within the factor of the best of all gets at least these shares. */
static const double rival_factor = 1.5, rival_kernel_share = 3.0 / 8, rival_pick_share = 1.0 / 4;

typedef struct entry {
    jg_candidate candidate;
    double log_estimate;
    double crowding;
    double error_sum, error_weight; /* of measured candidates, by likeness; errors are log(time / estimate) */
    bool needs_workspace, taken, kernel_taken;
    bool is_dropped; /* it can still be a fallback */
} entry;

struct jg_shortlist {
    const jg_key *key; /* only while it is being created */
    const jg_device *device;
    double admitted_below[2];                   /* by whether a candidate needs workspace */
    double family_admitted_below[MAX_FAMILIES]; /* by its place in jg_families; either limit admits a candidate */

    double error_sum;
    int error_count;
    int count;
    entry entries[2 * POOL_SIZE];
};

static int by_estimate(const void *left, const void *right) {
    const entry *first = left, *second = right;
    if (first->log_estimate != second->log_estimate) return first->log_estimate < second->log_estimate ? -1 : 1;
    return memcmp(first->candidate.knobs, second->candidate.knobs, sizeof first->candidate.knobs);
}

/* Keeps the best; and wherever they rank, the best few that need no workspace, and of each specialised family. */
static void prune(jg_shortlist *list) {
    qsort(list->entries, (size_t)list->count, sizeof list->entries[0], by_estimate);
    int kept = 0, without_workspace = 0, of_family[MAX_FAMILIES] = {KEPT_PER_FAMILY};
    for (const entry *e = list->entries; e < list->entries + list->count; ++e) {
        const int family = jg_family_place(e->candidate.family);
        if (kept >= POOL_SIZE && of_family[family] >= KEPT_PER_FAMILY &&
            (e->needs_workspace || without_workspace >= KEPT_WITHOUT_WORKSPACE))
            continue;
        if (++of_family[family] == KEPT_PER_FAMILY) list->family_admitted_below[family] = e->log_estimate;
        list->entries[kept++] = *e;
        without_workspace += !e->needs_workspace;
        if (kept == POOL_SIZE) list->admitted_below[true] = e->log_estimate;
        if (kept >= POOL_SIZE && without_workspace >= KEPT_WITHOUT_WORKSPACE)
            list->admitted_below[false] = e->log_estimate;
    }
    list->count = kept;
}

static void admit(void *closure, const jg_candidate *candidate) {
    jg_shortlist *list = closure;
    const double log_estimate = log(jg_candidate_estimate_us(candidate, list->key, list->device));
    const bool leads_family = log_estimate < list->family_admitted_below[jg_family_place(candidate->family)];
    if (!leads_family && log_estimate >= list->admitted_below[false]) return;
    const bool needs_workspace = jg_candidate_needs_workspace(candidate, list->key, list->device);
    if (!leads_family && log_estimate >= list->admitted_below[needs_workspace]) return;
    list->entries[list->count++] =
        (entry){.candidate = *candidate, .log_estimate = log_estimate, .needs_workspace = needs_workspace};
    if (list->count == JG_COUNT(list->entries)) prune(list);
}

jitgemm_status jg_shortlist_create(const jg_wanted *wanted, jg_shortlist **shortlist, jg_error *error) {
    jg_shortlist *list = calloc(1, sizeof *list);
    if (!list) return JG_FAIL_HOST_MEMORY(error);
    list->key = wanted->key;
    list->device = wanted->device;
    list->admitted_below[false] = list->admitted_below[true] = INFINITY;
    assert(jg_family_count <= MAX_FAMILIES);
    for (int family = 0; family < jg_family_count; ++family)
        list->family_admitted_below[family] = family == 0 ? -INFINITY : INFINITY;
    const jitgemm_status status = jg_propose_all(wanted, admit, list, error);
    if (status != JITGEMM_OK) {
        free(list);
        return status;
    }
    prune(list);
    *shortlist = list;
    return JITGEMM_OK;
}

void jg_shortlist_destroy(jg_shortlist *shortlist) {
    free(shortlist);
}

double jg_shortlist_best_us(const jg_shortlist *shortlist) {
    return exp(shortlist->entries[0].log_estimate);
}

double jg_shortlist_admit(jg_shortlist *shortlist, jg_candidate_test is_compiled, void *closure) {
    double least = INFINITY;
    bool has_fallback = false;
    for (entry *e = shortlist->entries; e < shortlist->entries + shortlist->count; ++e) {
        if (e - shortlist->entries >= ADMITTED_RANKS && (has_fallback || e->needs_workspace)) continue;
        if (!is_compiled(closure, &e->candidate)) continue;
        e->kernel_taken = true;
        least = fmin(least, e->log_estimate);
        has_fallback |= !e->needs_workspace;
    }
    return exp(least - shortlist->entries[0].log_estimate);
}

void jg_shortlist_drop_new(jg_shortlist *shortlist, double limit_us) {
    for (entry *e = shortlist->entries; e < shortlist->entries + shortlist->count; ++e)
        e->is_dropped = !e->kernel_taken && e->log_estimate >= log(limit_us);
}

/* From 0 to 1. Two values of a knob count as wholly different once one is about twice the other. */
static double likeness(const jg_candidate *first, const jg_candidate *second, bool *same_kernel) {
    *same_kernel = first->family == second->family;
    if (!*same_kernel) return 0;
    double likeness = 1;
    for (int index = 0; index < jg_candidate_knob_count(first->family); ++index) {
        const int left = first->knobs[index], right = second->knobs[index];
        if (left == right) continue;
        const jg_knob_kind kind = jg_candidate_knob(first->family, index)->kind;
        if (kind == JG_KNOB_COMPILED) *same_kernel = false;
        if (kind != JG_KNOB_POLISH)
            likeness *= 1 - (1 - likeness_per_knob) * fmin(1, 2.0 * abs(left - right) / fmax(left, right));
    }
    return likeness;
}

static double score(const jg_shortlist *list, const entry *e) {
    const double mean_error = list->error_count ? list->error_sum / list->error_count : 0;
    return e->log_estimate + (e->error_sum + prior_weight * mean_error) / (e->error_weight + prior_weight) +
           e->crowding;
}

/* Which of the candidates that are left a pick may be. */
typedef struct filter {
    const jg_family *family; /* NULL for any */
    bool known_kernel, no_workspace;
} filter;

static bool passes(const entry *e, filter wanted) {
    return !e->taken && (!e->is_dropped || wanted.no_workspace) &&
           (!wanted.family || e->candidate.family == wanted.family) && (e->kernel_taken || !wanted.known_kernel) &&
           !(wanted.no_workspace && e->needs_workspace);
}

static entry *best_left(jg_shortlist *list, filter wanted) {
    entry *best = NULL;
    double best_score = INFINITY;
    for (entry *e = list->entries; e < list->entries + list->count; ++e) {
        if (!passes(e, wanted)) continue;
        const double own_score = score(list, e);
        if (own_score < best_score) best = e, best_score = own_score;
    }
    return best;
}

static jg_candidate take(jg_shortlist *list, entry *pick) {
    pick->taken = true;
    for (entry *e = list->entries; e < list->entries + list->count; ++e) {
        bool same_kernel;
        e->crowding += crowding_cost * likeness(&e->candidate, &pick->candidate, &same_kernel);
        e->kernel_taken |= same_kernel;
    }
    return pick->candidate;
}

/* One call's picks, and what it may still take. */
typedef struct draft {
    jg_candidate *picks;
    int count, most, new_kernels;
} draft;

/* Takes the best of a family, or of all for NULL, until it has `picks` more or there are none. At most `kernels` of
 * them need a new kernel. */
static void take_best(jg_shortlist *list, draft *d, const jg_family *family, int picks, int kernels) {
    const int end = (int)jg_min(d->count + picks, d->most);
    while (d->count < end) {
        entry *pick = best_left(list, (filter){family, .known_kernel = kernels <= 0 || d->new_kernels <= 0});
        if (!pick) return;
        kernels -= !pick->kernel_taken;
        d->new_kernels -= !pick->kernel_taken;
        d->picks[d->count++] = take(list, pick);
    }
}

/* Lists the specialised families that are near the best, the favourite's first. None, if the favourite has no rival. */
static int list_rivals(jg_shortlist *list, const jg_family *rivals[MAX_FAMILIES]) {
    const entry *favourite = best_left(list, (filter){0});
    if (!favourite) return 0;
    int count = 0;
    rivals[count++] = favourite->candidate.family;
    for (int place = 1; place < jg_family_count; ++place) {
        const entry *best = best_left(list, (filter){.family = jg_families[place]});
        if (best && best != favourite && score(list, best) - score(list, favourite) < log(rival_factor))
            rivals[count++] = jg_families[place];
    }
    return count > 1 ? count : 0;
}

int jg_shortlist_take(jg_shortlist *shortlist, int new_kernels, int most, jg_candidate *picks) {
    for (entry *e = shortlist->entries; e < shortlist->entries + shortlist->count; ++e) e->crowding = 0;
    draft d = {picks, 0, most, new_kernels};
    const jg_family *rivals[MAX_FAMILIES];
    const int rival_count = list_rivals(shortlist, rivals);
    for (int rival = 0; rival < rival_count; ++rival)
        take_best(shortlist, &d, rivals[rival], (int)(rival_pick_share * most),
                  (int)(rival_kernel_share * new_kernels));
    take_best(shortlist, &d, NULL, most, new_kernels);
    return d.count;
}

bool jg_shortlist_take_without_workspace(jg_shortlist *shortlist, bool prefers_known, jg_candidate *pick) {
    entry *best = prefers_known ? best_left(shortlist, (filter){.known_kernel = true, .no_workspace = true}) : NULL;
    if (!best) best = best_left(shortlist, (filter){.no_workspace = true});
    if (best) *pick = take(shortlist, best);
    return best != NULL;
}

void jg_shortlist_learn(jg_shortlist *shortlist, const jg_candidate *candidate, double estimate_us, double time_us) {
    const double error = log(time_us / estimate_us);
    shortlist->error_sum += error;
    ++shortlist->error_count;
    for (entry *e = shortlist->entries; e < shortlist->entries + shortlist->count; ++e) {
        bool same_kernel;
        const double alike = likeness(&e->candidate, candidate, &same_kernel);
        e->error_sum += alike * alike * error;
        e->error_weight += alike * alike;
    }
}
