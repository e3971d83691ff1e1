/* What serves a key that has no choice, or whose choice is not compiled. Each function settles the lookup, and keeps to
 * its order of summation unless the policy lets a lender set that. Private to src/choose. */
#pragma once

#include "choose/lookup.h"

/* A neighbour's choice, else the best kernel at hand, else the cost model's pick. `target` may be NULL. Fails with
 * NOT_TUNED if the policy allows none of them. */
jitgemm_status jg_stand_in(jg_lookup *r, const jg_policy *policy, const jg_target *target, jg_error *error);

/* The best kernel at hand, if the policy lets that save a compile. */
bool jg_stand_in_at_hand(jg_lookup *r, const jg_policy *policy);

/* The cost model's pick among all proposals. */
jitgemm_status jg_stand_in_from_model(jg_lookup *r, bool reuses_cubins, jg_error *error);

/* The ways to go on after a kernel could not be compiled or loaded, best first. False if that way has no kernel. */
typedef enum jg_retreat { JG_RETREAT_AT_HAND, JG_RETREAT_NEIGHBOUR, JG_RETREAT_FIRST_FAMILY, JG_RETREATS } jg_retreat;
bool jg_stand_in_retreat(jg_lookup *r, jg_retreat way);
