/* Walks the candidates that the families propose for a canonical key. */
#pragma once

#include "plan/candidate.h"

typedef void (*jg_candidate_visitor)(void *closure, const jg_candidate *candidate);

/* Fails with INVALID_ARGUMENT unless some family has the forced name and all the forced knobs, within their ranges. */
jitgemm_status jg_propose_check_forced(const jg_settings *forced, jg_error *error);

/* Visits each legal proposal once. What `forced` names takes the place of what is proposed. Fails with UNSUPPORTED,
 * giving a reason, if there is none. */
jitgemm_status jg_propose_all(const jg_key *key, const jg_device *device, const jg_settings *forced,
                              jg_candidate_visitor visit, void *closure, jg_error *error);

/* Visits the legal candidates that differ from `candidate` in one polish knob that is not forced. */
void jg_propose_polished(const jg_candidate *candidate, const jg_key *key, const jg_device *device,
                         const jg_settings *forced, jg_candidate_visitor visit, void *closure);
