#include "tune/heat.h"

#include "tune/qualify.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BACK_TO_BACK_ROUNDS = 2, /* at most, since their turns are long */
    MAX_NEAR_TIES = 20,
};
static const double qualifying_margin = 1.3; /* times taken alone are rough */
static const double heat_turn_us = 150;
static const double longest_overlapping_call_us = 200; /* longer calls take the same time both ways */

static int by_time(const void *left, const void *right) {
    const jg_contender *first = *(jg_contender *const *)left, *second = *(jg_contender *const *)right;
    return (first->time_us > second->time_us) - (first->time_us < second->time_us);
}

static void sort_by_time(jg_contender **contenders, int count) {
    qsort(contenders, (size_t)count, sizeof(jg_contender *), by_time);
}

static int by_score(const void *left, const void *right) {
    const jg_contender *first = *(jg_contender *const *)left, *second = *(jg_contender *const *)right;
    return (first->score_us > second->score_us) - (first->score_us < second->score_us);
}

/* Sorts a field that has just raced by score. Some knobs, such as dependent launch, matter mostly back to back. */
static jitgemm_status break_near_ties(jg_tuning *t, jg_contender **field, int count, int rounds, jg_error *error) {
    sort_by_time(field, count);
    int tied = 1;
    while (tied < jg_min(count, MAX_NEAR_TIES) && field[tied]->time_us <= (1 + JG_NEAR_TIE_SHARE) * field[0]->time_us)
        ++tied;

    double times_us[JG_MAX_RACE_SIZE] = {0}, best_us = INFINITY;
    for (int index = 0; index < count; ++index) times_us[index] = index < tied ? field[0]->time_us : INFINITY;
    if (tied > 1 && field[0]->time_us < longest_overlapping_call_us)
        JG_TRY(jg_harness_race_back_to_back(&t->harness, field, tied, rounds, times_us, error));
    for (int index = 0; index < tied; ++index) best_us = fmin(best_us, times_us[index]);
    for (int index = 0; index < count; ++index) {
        field[index]->score_us = jg_standings_score_us(field[index]->time_us, times_us[index] / best_us);
        if (index < tied && t->search->logger->level >= JITGEMM_LOG_DEBUG) {
            const jg_settings settings = jg_candidate_stored_settings(&field[index]->candidate);
            jg_log(t->search->logger, JITGEMM_LOG_DEBUG, "near the lead: %.2f us spaced, %.2f us back to back: %s",
                   field[index]->time_us, times_us[index], jg_settings_describe(&settings).text);
        }
    }
    qsort(field, (size_t)count, sizeof(jg_contender *), by_score);
    return JITGEMM_OK;
}

jitgemm_status jg_heat_race(jg_tuning *t, jg_contender **field, int count, int rounds, double turn_us,
                            jg_error *error) {
    if (count < 2) return JITGEMM_OK;
    double before_us = 0, after_us = 0;
    for (int index = 0; index < t->leader_count; ++index) before_us += t->leaders[index]->time_us;
    JG_TRY(jg_harness_race(&t->harness, field, count, rounds, turn_us, error));
    for (int index = 0; index < t->leader_count; ++index) after_us += t->leaders[index]->time_us;

    const double drift = t->leader_count ? after_us / before_us : 1;
    for (int index = 0; index < t->count; ++index) t->contenders[index].time_us *= drift;
    for (int index = 0; index < count; ++index) field[index]->time_us /= drift;
    t->drift *= drift;
    JG_TRY(break_near_ties(t, field, count, (int)jg_min(rounds, BACK_TO_BACK_ROUNDS), error));
    jg_harness_yield(&t->harness);
    return JITGEMM_OK;
}

jitgemm_status jg_heat_run(jg_tuning *t, jg_error *error) {
    if (t->raced == t->count) return JITGEMM_OK;
    t->count = (int)jg_min(t->count, t->raced + JG_MAX_GENERATION);
    const double start_ms = jg_now_ms();
    JG_TRY(jg_qualify_heat(t, error));
    if (jg_is_cancelled(t->search->cancelled)) return JG_FAIL_CANCELLED(error);
    const double qualified_ms = jg_now_ms();

    jg_contender *field[JG_MAX_GENERATION + JG_LEADERS];
    int count = 0;
    for (; t->raced < t->count; ++t->raced) {
        jg_contender *contender = &t->contenders[t->raced];
        if (jg_contender_may_win(contender)) field[count++] = contender;
        if (!contender->rounds && !contender->dropped)
            jg_contender_drop(contender, JG_DROPPED_UNFIT, "the time budget ran out");
    }
    if (count == 0) return JITGEMM_OK;
    sort_by_time(field, count);
    while (field[count - 1]->time_us > qualifying_margin * field[0]->time_us) --count;
    for (int index = 0; index < t->leader_count; ++index) field[count++] = t->leaders[index];

    JG_TRY(jg_heat_race(t, field, count, t->sizes->heat_rounds, heat_turn_us, error));
    jg_log(t->search->logger, JITGEMM_LOG_DEBUG, "heat: %.1f ms to compile and qualify, %.1f ms to race %d",
           qualified_ms - start_ms, jg_now_ms() - qualified_ms, count);
    t->leader_count = (int)jg_min(count, JG_LEADERS);
    memcpy(t->leaders, field, (size_t)t->leader_count * sizeof(jg_contender *));
    return JITGEMM_OK;
}
