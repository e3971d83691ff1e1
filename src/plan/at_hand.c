#include "plan/at_hand.h"

#include "families/families.h"
#include "families/operands.h"
#include "plan/correction.h"
#include "plan/emulation.h"
#include "plan/unfused.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

enum { MAX_KERNELS = 1024, ANY_SIZE = 4096 };

typedef struct kernel {
    jg_candidate candidate; /* of which only the compiled knobs count */
    bool is_ready, cuts_k, stages_operands;
    int channels[2]; /* of the key's A and B, in a tile */
    int readers[2];  /* the blocks of a cluster that share each */
} kernel;

/* The kernels at hand for the keys that differ only in their sizes. */
typedef struct jg_kind {
    jg_key key;
    int sm;
    int version; /* of the cache's cubins when the list was made */
    int count, own_ready_count;
    kernel kernels[];
} kind;

void jg_at_hand_destroy(jg_at_hand *at_hand) {
    for (int index = 0; index < JG_AT_HAND_KINDS; ++index) free(at_hand->kinds[index]);
    pthread_mutex_destroy(&at_hand->mutex);
}

/* ---- Listing a kind's kernels ---- */

typedef struct listing {
    jg_kernels *kernels;
    const jg_device *device;
    kind *list;
    jg_candidate candidate;
} listing;

/* 0 for a knob that the family lacks. */
static int knob_of(const jg_candidate *candidate, const char *name) {
    const int index = jg_candidate_find_knob(candidate->family, name);
    return index < 0 ? 0 : candidate->knobs[index];
}

static void add_kernel(void *closure, const char *recipe_end, bool is_ready) {
    listing *l = closure;
    if (l->list->count == MAX_KERNELS) return;
    jg_candidate_read_recipe_end(recipe_end, &l->candidate);
    const bool swaps = l->candidate.knobs[JG_SWAP];
    l->list->own_ready_count +=
        is_ready && !l->candidate.knobs[JG_UNFUSED] && !jg_candidate_has_pre_pass(&l->candidate);
    l->list->kernels[l->list->count++] =
        (kernel){l->candidate,
                 is_ready,
                 knob_of(&l->candidate, "reduce") != 0,
                 knob_of(&l->candidate, "stage_operands"),
                 .channels = {knob_of(&l->candidate, swaps ? "tile_n" : "tile_m"),
                              knob_of(&l->candidate, swaps ? "tile_m" : "tile_n")},
                 .readers = {(int)jg_max(1, knob_of(&l->candidate, swaps ? "cluster_m" : "cluster_n")),
                             (int)jg_max(1, knob_of(&l->candidate, swaps ? "cluster_n" : "cluster_m"))}};
}

static bool has_helpers(const listing *l, const jg_candidate *candidate) {
    jg_recipe recipe;
    for (jg_plan_kernel helper = JG_FAMILY_KERNEL + 1; helper < JG_MAX_PLAN_KERNELS; ++helper)
        if (jg_candidate_recipe(candidate, &l->list->key, helper, &recipe) &&
            !jg_kernels_in_memory(l->kernels, l->device->arch, &recipe))
            return false;
    return true;
}

/* Adds the kernels that go with the plan's knobs. */
static void add_kernels(void *closure, const jg_candidate *plan) {
    listing *l = closure;
    kind *list = l->list;
    l->candidate = *plan;
    for (int index = 0; index < plan->family->knob_count; ++index)
        l->candidate.knobs[JG_PLAN_KNOBS + index] = plan->family->knobs[index].when_absent;
    const jg_recipe start = jg_candidate_recipe_start(plan, &list->key);
    int kept = list->count;
    jg_kernels_list(l->kernels, l->device->arch, &start, add_kernel, l);
    for (int index = kept; index < list->count; ++index)
        if (has_helpers(l, &list->kernels[index].candidate)) list->kernels[kept++] = list->kernels[index];
    list->count = kept;
}

/* With the mutex held. NULL for lack of memory. */
static const kind *kind_of(jg_at_hand *at_hand, const jg_key *key, const jg_device *device) {
    jg_key any = *key;
    if (jg_emulation_reject_reason(key)) any.math = jg_key_math(key);
    any.m = any.n = any.k = ANY_SIZE;
    if (jg_key_is_gated(key) && jg_key_has_block_scales(key, JG_A)) any.n += jg_scale_run(key, JG_B) % 128;
    any.batch = 1;
    const int version = jg_kernels_version(at_hand->kernels);
    kind **place = &at_hand->kinds[XXH3_64bits(&any, jg_key_used_bytes(&any)) % JG_AT_HAND_KINDS];
    if (*place && (*place)->version == version && (*place)->sm == device->sm &&
        jg_key_compare(&(*place)->key, &any) == 0)
        return *place;

    listing l = {at_hand->kernels, device, .list = malloc(sizeof(kind) + MAX_KERNELS * sizeof(kernel))};
    if (!l.list) return NULL;
    *l.list = (kind){any, device->sm, .version = version};
    jg_propose_plans(&any, device, add_kernels, &l);
    kind *trimmed = realloc(l.list, sizeof(kind) + (size_t)l.list->count * sizeof(kernel));
    free(*place);
    return *place = trimmed ? trimmed : l.list;
}

/* ---- Ranking them for a key ---- */

static void add_offer(jg_offers *offers, int most, const jg_candidate *candidate, double estimate_us) {
    int place = offers->count < most ? offers->count++ : most;
    for (; place > 0 && offers->estimates_us[place - 1] > estimate_us; --place) {
        if (place == most) continue;
        offers->candidates[place] = offers->candidates[place - 1];
        offers->estimates_us[place] = offers->estimates_us[place - 1];
    }
    if (place == most) return;
    offers->candidates[place] = *candidate;
    offers->estimates_us[place] = estimate_us;
}

/* Infinite for a kernel that cannot cut K as the order does. */
static double least_us(const kernel *own, const jg_wanted *wanted) {
    const jg_sum_order *order = wanted->order;
    const bool is_free = !order || order->arithmetic == JG_SUM_EXACT || order->stream_k.depth;
    if (!is_free && own->cuts_k != (order->parts > 0)) return INFINITY;
    if (own->candidate.knobs[JG_EMULATED]) return jg_floor_us(wanted->key, wanted->device);
    return jg_least_us(wanted->key, wanted->device, own->channels, own->readers,
                       is_free ? 0 : (int)jg_max(order->parts, 1));
}

/* Bounds the time of each kernel that has this value of the knob `unfused`, with the pass that repacks its inputs.
 * Threads take a few times as long for an addend as memory does. */
static void list_bounds(const kind *list, int unfused, const jg_wanted *wanted, double *bounds_us) {
    const jg_key *key = wanted->key;
    const bool reads_matrices = !unfused && jg_key_read_matrices(key);
    const double by_threads_us =
        reads_matrices ? 2 * jg_key_operand_bytes(key, JG_D) / wanted->device->memory_bytes_per_us : 0;
    double repacks_us[JG_REPACK_WIDEN + 1][JG_REPACK_WIDEN + 1] = {0};
    for (int index = 0; index < list->count; ++index) {
        const kernel *own = &list->kernels[index];
        bounds_us[index] = own->candidate.knobs[JG_UNFUSED] == unfused ? least_us(own, wanted) : INFINITY;
        if (!own->stages_operands) bounds_us[index] += by_threads_us;
        if (isinf(bounds_us[index]) || !jg_candidate_has_pre_pass(&own->candidate)) continue;
        const jg_passes passes = jg_candidate_passes(&own->candidate);
        double *repack_us = &repacks_us[passes.repacks[JG_A]][passes.repacks[JG_B]];
        if (*repack_us == 0) *repack_us = jg_repack_estimate_us(key, passes.repacks, wanted->device);
        bounds_us[index] += *repack_us;
    }
}

/* An estimate takes microseconds, so the kernels go from the lowest bound up, and only until a few more than `most`
 * have one. On average that loses under 1% of the best. A long call has more to lose, and gets more estimates; so does
 * one whose best is far from the floor. */
static void rank(const kind *list, int unfused, const jg_wanted *wanted, int most, jg_offers *offers) {
    const double floor_us = jg_floor_us(wanted->key, wanted->device), poor_us = 5 + 2 * floor_us;
    const int usual_estimates = most + 6 + (int)fmin(floor_us / 40, 16);
    double bounds_us[MAX_KERNELS];
    list_bounds(list, unfused, wanted, bounds_us);
    for (int estimates = 0; list->count > 0;) {
        if (offers->has_ready && estimates >= usual_estimates + 6 * (offers->estimates_us[0] > poor_us)) return;
        int next = 0;
        for (int index = 1; index < list->count; ++index)
            if (bounds_us[index] < bounds_us[next]) next = index;
        const bool is_full = offers->count == most && offers->has_ready;
        if (bounds_us[next] >= (is_full ? offers->estimates_us[most - 1] : INFINITY)) return;
        bounds_us[next] = INFINITY;
        jg_candidate candidate;
        if (isinf(jg_propose_best_launch(wanted, &list->kernels[next].candidate, &candidate))) continue;
        ++estimates;
        offers->has_ready |= list->kernels[next].is_ready;
        add_offer(offers, most, &candidate, jg_corrected_estimate_us(&candidate, wanted->key, wanted->device));
    }
}

/* The interpreter's pass comes on top of a product, so beside a fused kernel it is seldom worth an estimate. */
static bool may_unfused_lead(const jg_wanted *wanted, const jg_offers *fused) {
    return !fused->has_ready || fused->estimates_us[0] > jg_floor_us(wanted->key, wanted->device) +
                                                             jg_unfused_estimate_us(wanted->key, wanted->device);
}

void jg_at_hand_rank(jg_at_hand *at_hand, const jg_wanted *wanted, int most, jg_offers *offers) {
    *offers = (jg_offers){0};
    if (wanted->forced && !jg_settings_are_empty(wanted->forced)) return;
    pthread_mutex_lock(&at_hand->mutex);
    const kind *list = kind_of(at_hand, wanted->key, wanted->device);
    if (list) offers->own_ready_count = list->own_ready_count;
    if (list) rank(list, 0, wanted, most, offers);
    if (list && may_unfused_lead(wanted, offers)) rank(list, 1, wanted, most, offers);
    pthread_mutex_unlock(&at_hand->mutex);
}
