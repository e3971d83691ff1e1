#include "plan/rule.h"

#include "families/families.h"
#include "plan/emulation.h"

static const double least_emulation_gain = 1.15; /* no race will check it */

static bool emulates(const jg_device *device) {
    for (int index = 0; index < jg_family_count; ++index)
        if (jg_families[index]->emulates && jg_family_runs_on(jg_families[index], device)) return true;
    return false;
}

/* The later a family is listed, the more specialised it is. The first takes every key. */
jg_sum_order jg_rule_order(const jg_key *key, const jg_device *device) {
    jg_sum_order order = {.arithmetic = JG_SUM_EXACT};
    if (jg_key_accumulator_type(key) == JITGEMM_I32) return order;
    if (emulates(device) && jg_emulation_gain(key, device) > least_emulation_gain)
        return (jg_sum_order){.arithmetic = JG_SUM_EMULATED};
    jg_key seen = *key;
    seen.math = jg_key_math(key);
    const jg_family *const *family = jg_families + jg_family_count - 1;
    while (!jg_family_runs_on(*family, device) || !(*family)->rule_order(&seen, device, &order)) --family;
    return order;
}
