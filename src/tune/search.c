#include "tune/search.h"

#include "tune/harness.h"
#include "verify/distribution.h"

void jg_search_tool_recipes(const jg_key *key, jg_recipe recipes[JG_TOOL_KERNELS]) {
    recipes[0] = jg_check_recipe(key);
    recipes[1] = jg_fill_recipe();
    recipes[2] = jg_spacer_recipe();
}

typedef struct cubin_question {
    jg_kernels *kernels;
    const jg_key *key;
    const char *arch;
} cubin_question;

static bool is_in_memory(void *closure, const jg_candidate *candidate) {
    const cubin_question *question = closure;
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    jg_candidate_recipes(candidate, question->key, recipes);
    return jg_kernels_in_memory(question->kernels, question->arch, &recipes[0]);
}

double jg_search_admit_compiled(const jg_search *search, jg_shortlist *shortlist, const jg_key *key,
                                const jg_device *device) {
    return jg_shortlist_admit(shortlist, is_in_memory, &(cubin_question){search->kernels, key, device->arch});
}

bool jg_search_pick_fallback(const jg_search *search, const jg_wanted *wanted, jg_candidate *pick) {
    jg_wanted own = *wanted;
    own.without_workspace = true;
    jg_shortlist *shortlist;
    jg_error ignored;
    if (jg_shortlist_create(&own, &shortlist, &ignored) != JITGEMM_OK) return false;
    jg_search_admit_compiled(search, shortlist, own.key, own.device);
    jg_shortlist_take_without_workspace(shortlist, true, pick);
    jg_shortlist_destroy(shortlist);
    return true;
}
