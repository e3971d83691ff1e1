/* The plan for a call that has too little workspace. It keeps the winner's bits wherever a kernel can. */
#include "choose/choose.h"

typedef enum source { STORED, AT_HAND, MODEL } source;

/* A stored fallback of another order comes before a compile, which a preseeded database promises to spare. */
static const struct {
    source source;
    bool keeps_order;
} attempts[] = {{STORED, true}, {AT_HAND, true}, {STORED, false}, {MODEL, true}, {AT_HAND, false}, {MODEL, false}};

static bool find(jg_chooser *chooser, const jg_wanted *wanted, const jg_chosen *chosen, source from,
                 jg_candidate *candidate) {
    if (from == MODEL) return jg_search_pick_fallback(&chooser->search, wanted, candidate);
    if (from == STORED) {
        *candidate = chosen->fallback;
        return candidate->family && !jg_candidate_needs_workspace(candidate, wanted->key, wanted->device) &&
               jg_candidate_sums_as(candidate, wanted->key, wanted->device, wanted->order);
    }
    jg_offers offers;
    jg_at_hand_rank(chooser->search.at_hand, wanted, 1, &offers);
    *candidate = offers.candidates[0];
    return offers.count > 0;
}

jitgemm_status jg_choose_fallback(jg_chooser *chooser, jg_context *context, const jg_key *key, const jg_chosen *chosen,
                                  jg_plan *plan, jg_error *error) {
    const jg_device *device = jg_context_device(context);
    const jg_sum_order order = jg_candidate_sum_order(&chosen->plan.candidate, key, device);
    const int capture_mode = jg_gpu_relax_capture();

    /* The first family has a candidate for every key, so only the shortlist's memory can leave this status. */
    jitgemm_status status = JG_FAIL_HOST_MEMORY(error);
    for (int index = 0; index < JG_COUNT(attempts); ++index) {
        const jg_wanted wanted = {key, device, NULL, attempts[index].keeps_order ? &order : NULL, true};
        jg_candidate candidate;
        if (!find(chooser, &wanted, chosen, attempts[index].source, &candidate)) continue;
        status = jg_plan_load(chooser->search.kernels, context, &candidate, key, plan, error);
        if (!jg_status_blames_kernel(status) && status != JITGEMM_NOT_TUNED) break;
    }
    jg_gpu_restore_capture(capture_mode);
    return status;
}
