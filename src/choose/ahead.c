#include "choose/ahead.h"

#include "core/exit.h"
#include "plan/rule.h"

#include <string.h>

enum { RUNGS_AHEAD = 2 * JG_RUNGS_PER_OCTAVE };

typedef struct order {
    const jg_search *search;
    const jg_device *device;
    const jg_key *key;
    int count;
    jg_recipe recipes[RUNGS_AHEAD];
} order;

static jg_recipe main_recipe(const order *o, const jg_candidate *candidate) {
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    jg_candidate_recipes(candidate, o->key, recipes);
    return recipes[0];
}

static bool is_provided(void *closure, const jg_candidate *candidate) {
    const order *o = closure;
    const jg_recipe recipe = main_recipe(o, candidate);
    for (int index = 0; index < o->count; ++index)
        if (strcmp(o->recipes[index].text, recipe.text) == 0) return true;
    return jg_kernels_in_memory(o->search->kernels, o->device->arch, &recipe);
}

static void provide_for_key(order *o) {
    jg_shortlist *shortlist;
    jg_error ignored;
    const jg_sum_order by_rule = jg_rule_order(o->key, o->device);
    const jg_wanted wanted = {o->key, o->device, &o->search->forced, .order = o->search->order ? &by_rule : NULL};
    if (jg_shortlist_create(&wanted, &shortlist, &ignored) != JITGEMM_OK) return;
    jg_candidate pick;
    if (jg_shortlist_admit(shortlist, is_provided, o) >= JG_REUSE_MARGIN && jg_shortlist_take(shortlist, 1, 1, &pick))
        o->recipes[o->count++] = main_recipe(o, &pick);
    jg_shortlist_destroy(shortlist);
}

void jg_ahead_compile(const jg_search *search, jg_target rung, const jg_device *device) {
    order o = {search, device, .key = &rung.key};
    for (int step = 0; step < RUNGS_AHEAD && (step == 0 || o.count > 0) && !jg_is_cancelled(search->cancelled);
         ++step) {
        provide_for_key(&o);
        jg_key_set_size(&rung.key, rung.size, jg_ranges_fine_rung(jg_key_size(&rung.key, rung.size) + 1));
    }

    jg_kernels_bring(search->kernels, device->arch, o.recipes, o.count);
}
