/* Walks the candidates that the families propose for a canonical key. */
#pragma once

#include "plan/candidate.h"

typedef void (*jg_candidate_visitor)(void *closure, const jg_candidate *candidate);

/* Fails with INVALID_ARGUMENT unless some family has the forced name and all the forced knobs, within their ranges. */
jitgemm_status jg_propose_check_forced(const jg_settings *forced, jg_error *error);

/* What candidates are wanted. */
typedef struct jg_wanted {
    const jg_key *key;
    const jg_device *device;
    const jg_settings *forced; /* what it names takes the place of what is proposed; NULL for nothing */
    const jg_sum_order *order; /* NULL for any */
    bool without_workspace;
} jg_wanted;

/* Visits each legal proposal once. Fails with UNSUPPORTED, giving a reason, if there is none. */
jitgemm_status jg_propose_all(const jg_wanted *wanted, jg_candidate_visitor visit, void *closure, jg_error *error);

/* Visits each family with each setting of the plan's knobs that suits the key, even those that are never proposed. The
 * family's own knobs are not set. */
void jg_propose_plans(const jg_key *key, const jg_device *device, jg_candidate_visitor visit, void *closure);

/* Of the legal proposals that have the compiled knobs of `kernel`, gives the one with the lowest estimate, and returns
 * that; or infinity if there is none. It heeds no forced knobs. `best` may be `kernel`. */
double jg_propose_best_launch(const jg_wanted *wanted, const jg_candidate *kernel, jg_candidate *best);

/* Visits the legal candidates that differ from `candidate` in one polish knob that is not forced. */
void jg_propose_polished(const jg_wanted *wanted, const jg_candidate *candidate, jg_candidate_visitor visit,
                         void *closure);
