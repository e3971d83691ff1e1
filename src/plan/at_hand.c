#include "plan/at_hand.h"

#include "families/families.h"
#include "families/operands.h"
#include "plan/unfused.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

enum { MAX_KERNELS = 256, ANY_SIZE = 4096 };

typedef struct kernel {
    jg_candidate candidate; /* of which only the compiled knobs count */
    bool is_ready;
} kernel;

/* The kernels at hand for the keys that differ only in their sizes. */
typedef struct jg_kind {
    jg_key key;
    int sm;
    int version; /* of the cache's cubins when the list was made */
    int count;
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

static void add_kernel(void *closure, const char *recipe_end, bool is_ready) {
    listing *l = closure;
    if (l->list->count == MAX_KERNELS) return;
    jg_candidate_read_recipe_end(recipe_end, &l->candidate);
    l->list->kernels[l->list->count++] = (kernel){l->candidate, is_ready};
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
    any.math = jg_key_math(key);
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

/* Ranks the kernels that have this value of the knob `unfused`. */
static void rank(const kind *list, int unfused, const jg_wanted *wanted, int most, jg_offers *offers) {
    for (const kernel *own = list->kernels; own < list->kernels + list->count; ++own) {
        if (own->candidate.knobs[JG_UNFUSED] != unfused) continue;
        jg_candidate candidate;
        const double estimate_us = jg_propose_best_launch(wanted, &own->candidate, &candidate);
        if (isinf(estimate_us)) continue;
        offers->has_ready |= own->is_ready;
        add_offer(offers, most, &candidate, estimate_us);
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
    if (list) rank(list, 0, wanted, most, offers);
    if (list && may_unfused_lead(wanted, offers)) rank(list, 1, wanted, most, offers);
    pthread_mutex_unlock(&at_hand->mutex);
}
