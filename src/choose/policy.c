#include "choose/policy.h"

#include <math.h>

/* clang-format off */
#define ALWAYS(...) {{__VA_ARGS__}, {__VA_ARGS__}, {__VA_ARGS__}, {__VA_ARGS__}}
static const jg_policy policies[][JG_OCCASIONS] = {
    /*                          search                  order               compiling                  ready  db     waits  stores */
    [JITGEMM_TUNE_FIRST_CALL] = {
        [JG_EAGER_CALL] =      {JG_SEARCH_NOW,          JG_ORDER_BY_SEARCH, JG_COMPILE_UNLESS_READY,   true,  true,  true,  true},
        [JG_CAPTURED_CALL] =   {JG_SEARCH_IN_NEXT_CALL, JG_ORDER_BY_RULE,   JG_COMPILE_UNLESS_READY,   true,  true,  true,  true},
        [JG_PREPARATION] =     {JG_SEARCH_NOW,          JG_ORDER_BY_SEARCH, JG_COMPILE_UNLESS_READY,   true,  true,  true,  true},
    },
    [JITGEMM_TUNE_BACKGROUND] = {
        [JG_EAGER_CALL] =      {JG_SEARCH_ONCE_REPAID,  JG_ORDER_BY_RULE,   JG_COMPILE_AS_LAST_RESORT, true,  true,  false, false},
        [JG_CAPTURED_CALL] =   {JG_SEARCH_SOON,         JG_ORDER_BY_RULE,   JG_COMPILE_UNLESS_READY,   true,  true,  false, false},
        [JG_PREPARATION] =     {JG_SEARCH_SOON,         JG_ORDER_BY_RULE,   JG_COMPILE_UNLESS_READY,   true,  true,  false, false},
        [JG_BACKGROUND_WORK] = {JG_SEARCH_NOW,          JG_ORDER_BY_RULE,   JG_COMPILE_UNLESS_READY,   true,  true,  true,  false},
    },
    [JITGEMM_TUNE_NEVER] =  ALWAYS(JG_SEARCH_NEVER,     JG_ORDER_BY_LENDER, JG_COMPILE_UNLESS_READY,   true,  true,  true,  false),
    [JITGEMM_TUNE_STRICT] = ALWAYS(JG_SEARCH_NEVER,     JG_ORDER_BY_LENDER, JG_COMPILE_NOTHING,        false, true,  true,  false),
    [JG_TUNE_SEALED] =      ALWAYS(JG_SEARCH_NEVER,     JG_ORDER_BY_RULE,   JG_COMPILE_NOTHING,        true,  false, false, false),
};
/* clang-format on */

const jg_policy *jg_policy_for(jitgemm_tune mode, jg_occasion occasion) {
    return &policies[mode][occasion];
}

/* On an H100 a search whose kernels are compiled takes about 0.15 s, and its winner takes about 8% less time than the
 * cost model's pick. Few winners take over three times their floor. */
static const double search_gpu_ms = 150, usual_saving = 0.08, most_over_floor = 3;

/* Searches take at most this share of the time, and save up for at most so long. */
static const double gpu_share = 0.02, longest_saving_ms = 60000;

int64_t jg_policy_calls_to_repay(double estimate_us, double floor_us) {
    const double saving_us = fmax(usual_saving * estimate_us, estimate_us - most_over_floor * floor_us);
    return (int64_t)ceil(1e3 * search_gpu_ms / saving_us);
}

double jg_policy_first_search_ms(double now_ms) {
    return now_ms + search_gpu_ms / gpu_share;
}

double jg_policy_next_search_ms(double last_ms, double now_ms, double gpu_ms) {
    return fmax(last_ms, now_ms - longest_saving_ms) + gpu_ms / gpu_share;
}
