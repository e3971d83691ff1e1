#include "plan/propose.h"

#include "families/families.h"
#include "families/operands.h"
#include "plan/emulation.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ALL_KNOBS = JG_PLAN_KNOBS + JG_MAX_KNOBS };

/* A depth-first walk over one family's knobs, in the order of its table. */
typedef struct walk {
    const jg_key *key;
    const jg_device *device;
    const jg_sum_order *order; /* NULL where any will do */
    bool without_workspace;
    const int *forced[ALL_KNOBS]; /* NULL where a knob is free */
    bool is_kernel_forced;        /* all compiled knobs are, so the kernel is wanted even if it may spill */
    bool is_for_plans;            /* as jg_propose_plans walks */
    jg_candidate candidate;
    jg_key family_key;

    jg_candidate_visitor visit;
    void *closure;
    int visited;
    const char *last_reason;
} walk;

static const jg_settings nothing_forced;

/* Whether the family is the forced one, if any is, and has all the forced knobs within their ranges. */
static jitgemm_status check_family(const jg_family *family, const jg_settings *forced, jg_error *error) {
    jg_settings own = *forced;
    jg_candidate candidate;
    if (!own.family[0]) snprintf(own.family, sizeof own.family, "%s", family->name);
    JG_TRY(jg_candidate_from_settings(&own, &candidate, error));
    return candidate.family == family ? JITGEMM_OK : JITGEMM_UNSUPPORTED;
}

static int count_known_knobs(const jg_family *family, const jg_settings *forced) {
    int count = 0;
    for (const jg_setting *setting = forced->knobs; setting < forced->knobs + forced->count; ++setting)
        count += jg_candidate_find_knob(family, setting->name) >= 0;
    return count;
}

/* Where no family is named, the message is that of the one which knows the most knobs. */
jitgemm_status jg_propose_check_forced(const jg_settings *forced, jg_error *error) {
    char names[128] = "";
    const jg_family *nearest = jg_families[0];
    for (int index = 0; index < jg_family_count; ++index) {
        if (check_family(jg_families[index], forced, error) == JITGEMM_OK) return JITGEMM_OK;
        if (count_known_knobs(jg_families[index], forced) > count_known_knobs(nearest, forced))
            nearest = jg_families[index];
        const size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", index ? ", " : "", jg_families[index]->name);
    }
    (void)check_family(nearest, forced, error);
    if (forced->family[0] && !jg_family_named(forced->family))
        jg_error_format(error, "there is no family '%s': the families are %s", forced->family, names);
    return JITGEMM_INVALID_ARGUMENT;
}

static walk walk_of(const jg_wanted *wanted, jg_candidate_visitor visit, void *closure) {
    const bool has_order = wanted->order && wanted->order->arithmetic != JG_SUM_EXACT;
    return (walk){wanted->key,    wanted->device,     has_order ? wanted->order : NULL,       wanted->without_workspace,
                  .visit = visit, .closure = closure, .last_reason = "no family proposes any"};
}

static void start_family(walk *w, const jg_family *family, const jg_settings *forced) {
    w->candidate = (jg_candidate){.family = family};
    w->is_kernel_forced = true;
    for (int index = 0; index < jg_candidate_knob_count(family); ++index) {
        const jg_knob *knob = jg_candidate_knob(family, index);
        const jg_setting *setting = jg_settings_find(forced ? forced : &nothing_forced, knob->name);
        w->forced[index] = setting ? &setting->value : NULL;
        /* Stored settings leave out the plan's optional knobs. */
        w->is_kernel_forced &=
            setting || knob->kind != JG_KNOB_COMPILED || (index < JG_PLAN_KNOBS && knob->is_optional);
    }
}

static bool can_lose_alignment(const jg_family *family, const jg_key *key) {
    for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix)
        if ((key->formats[matrix].align_bytes < JG_FULL_ALIGN_BYTES || family->finds_alignments ||
             jg_key_is_indirect(key, matrix)) &&
            key->formats[matrix].align_bytes > jg_type_bytes(key->formats[matrix].type))
            return true;
    return false;
}

/* Whether a 1 would change the kernel. */
static bool has_effect(const walk *w, jg_plan_knob knob) {
    if (knob == JG_SWAP || knob == JG_UNFUSED) return true;
    const jg_key seen = jg_candidate_family_key(&w->candidate, w->key);
    if (knob == JG_ANY_ALIGNMENT) return can_lose_alignment(w->candidate.family, &seen);
    return !w->key->reproducible && w->candidate.family->loads_by_threads(&seen);
}

static bool wants_emulation(const walk *w) {
    return w->order && w->order->arithmetic == JG_SUM_EMULATED;
}

static void propose_emulation(const walk *w, jg_proposals *proposals) {
    static const double least_gain = 0.8; /* for the race to decide */
    jg_propose(proposals, wants_emulation(w));
    if (!w->order && jg_emulation_gain(w->key, w->device) > least_gain) jg_propose(proposals, 1);
}

static void propose_widening(const walk *w, jg_proposals *proposals) {
    jg_propose(proposals, w->order && w->order->arithmetic == JG_SUM_IN_F64);
    if (!w->order && jg_widening_pays(w->key, w->device)) jg_propose(proposals, 1);
}

/* The optional knobs make slower kernels, which are worth compiling only where the order of summation needs them. */
static void propose_for_plan(const walk *w, jg_plan_knob knob, jg_proposals *proposals) {
    if (knob == JG_REPACK_A || knob == JG_REPACK_B) {
        jg_repack_propose(w->key, knob == JG_REPACK_A ? JG_A : JG_B, proposals);
    } else if (knob == JG_EMULATED) {
        propose_emulation(w, proposals);
    } else if (knob == JG_WIDENED) {
        propose_widening(w, proposals);
    } else if (knob == JG_K_IN_ORDER && w->order && !w->order->last_tile_k) {
        jg_propose(proposals, !wants_emulation(w) && has_effect(w, knob));
    } else {
        jg_propose(proposals, 0);
        if (knob == JG_SWAP || (w->is_for_plans && has_effect(w, knob))) jg_propose(proposals, 1);
    }
}

static void collect_proposals(const walk *w, int index, jg_proposals *proposals) {
    const jg_family *family = w->candidate.family;
    const jg_config config = {&w->family_key, w->device, w->candidate.knobs + JG_PLAN_KNOBS};
    const int *forced = w->forced[index];
    proposals->count = 0;
    if (forced)
        jg_propose(proposals, *forced);
    else if (index < JG_PLAN_KNOBS)
        propose_for_plan(w, index, proposals);
    else
        family->propose(&config, index - JG_PLAN_KNOBS, proposals);
    if (!w->order || index < JG_PLAN_KNOBS || wants_emulation(w)) return;

    family->steer(&config, w->order, index - JG_PLAN_KNOBS, proposals);
    if (forced && jg_is_proposed(proposals, *forced))
        jg_propose_only(proposals, *forced);
    else if (forced)
        proposals->count = 0;
}

/* The plan's knobs are legal already. */
static void visit_if_legal(walk *w) {
    const jg_config config = {&w->family_key, w->device, w->candidate.knobs + JG_PLAN_KNOBS};
    const char *reason = w->candidate.family->reject_reason(&config);
    if (!reason && !w->is_kernel_forced) reason = w->candidate.family->doubt_reason(&config);
    if (!reason && w->without_workspace && jg_candidate_needs_workspace(&w->candidate, w->key, w->device))
        reason = "each needs workspace";
    if (!reason && !jg_candidate_sums_as(&w->candidate, w->key, w->device, w->order))
        reason = "none has the order of summation that the problem began with";
    if (reason) {
        w->last_reason = reason;
        return;
    }
    ++w->visited;
    w->visit(w->closure, &w->candidate);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the family has knobs */
static void walk_from(walk *w, int index) {
    const jg_family *family = w->candidate.family;
    if (index == jg_candidate_knob_count(family)) {
        visit_if_legal(w);
        return;
    }
    if (index == JG_PLAN_KNOBS) {
        const char *reason = jg_candidate_reject_key_reason(&w->candidate, w->key, w->device);
        if (reason) {
            w->last_reason = reason;
            return;
        }
        if (w->is_for_plans) {
            w->visit(w->closure, &w->candidate);
            return;
        }
        w->family_key = jg_candidate_family_key(&w->candidate, w->key);
    }

    const jg_knob *knob = jg_candidate_knob(family, index);
    jg_proposals proposals;
    if (knob->kind == JG_KNOB_POLISH && knob->is_optional && !w->forced[index])
        jg_propose_only(&proposals, knob->when_absent);
    else
        collect_proposals(w, index, &proposals);
    if (knob->kind == JG_KNOB_POLISH && proposals.count > 1) proposals.count = 1;
    for (int place = 0; place < proposals.count; ++place) {
        w->candidate.knobs[index] = proposals.values[place];
        walk_from(w, index + 1);
    }
    w->candidate.knobs[index] = 0;
}

jitgemm_status jg_propose_all(const jg_wanted *wanted, jg_candidate_visitor visit, void *closure, jg_error *error) {
    const jg_settings *forced = wanted->forced ? wanted->forced : &nothing_forced;
    walk w = walk_of(wanted, visit, closure);
    for (int index = 0; index < jg_family_count; ++index) {
        const jg_family *family = jg_families[index];
        if (check_family(family, forced, error) != JITGEMM_OK) continue;
        if (!forced->family[0] && !jg_family_runs_on(family, w.device)) continue;
        start_family(&w, family, forced);
        walk_from(&w, 0);
    }
    if (w.visited > 0) return JITGEMM_OK;
    const jg_settings_text described = jg_settings_describe(forced);
    return JG_UNSUPPORTED(error, "no kernel%s%s can compute %s on the %s: %s", described.text[0] ? " with " : "",
                          described.text, jg_key_describe(w.key).text, w.device->name, w.last_reason);
}

void jg_propose_plans(const jg_key *key, const jg_device *device, jg_candidate_visitor visit, void *closure) {
    walk w = {key, device, .is_for_plans = true, .visit = visit, .closure = closure};
    for (int index = 0; index < jg_family_count; ++index) {
        w.candidate.family = jg_families[index];
        walk_from(&w, 0);
    }
}

typedef struct leader {
    const jg_wanted *wanted;
    jg_candidate candidate;
    double estimate_us;
} leader;

static void challenge(void *closure, const jg_candidate *candidate) {
    leader *best = closure;
    const double estimate_us = jg_candidate_estimate_us(candidate, best->wanted->key, best->wanted->device);
    if (estimate_us < best->estimate_us) *best = (leader){best->wanted, *candidate, estimate_us};
}

double jg_propose_best_launch(const jg_wanted *wanted, const jg_candidate *kernel, jg_candidate *best) {
    leader found = {wanted, .estimate_us = INFINITY};
    walk w = walk_of(wanted, challenge, &found);
    w.candidate.family = kernel->family;
    w.is_kernel_forced = true;
    for (int index = 0; index < jg_candidate_knob_count(kernel->family); ++index)
        if (jg_candidate_knob(kernel->family, index)->kind == JG_KNOB_COMPILED) w.forced[index] = &kernel->knobs[index];
    walk_from(&w, 0);
    if (found.candidate.family) *best = found.candidate;
    return found.estimate_us;
}

void jg_propose_polished(const jg_wanted *wanted, const jg_candidate *candidate, jg_candidate_visitor visit,
                         void *closure) {
    walk w = walk_of(wanted, visit, closure);
    start_family(&w, candidate->family, wanted->forced);
    w.family_key = jg_candidate_family_key(candidate, w.key);
    for (int index = 0; index < jg_candidate_knob_count(candidate->family); ++index) {
        if (jg_candidate_knob(candidate->family, index)->kind != JG_KNOB_POLISH) continue;
        jg_proposals proposals;
        w.candidate = *candidate;
        collect_proposals(&w, index, &proposals);
        for (int place = 0; place < proposals.count; ++place) {
            w.candidate.knobs[index] = proposals.values[place];
            if (proposals.values[place] != candidate->knobs[index]) visit_if_legal(&w);
        }
    }
}
