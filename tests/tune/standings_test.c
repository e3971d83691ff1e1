/* A race must rank contenders that are a fraction of a percent apart while the clock drifts by a tenth. */
#include "tune/standings.h"

#include <criterion/criterion.h>

enum { COUNT = 16, ROUNDS = 5, TURNS = COUNT * ROUNDS };

static double true_time_us(int contender) {
    return 1000 + 4 * (contender * 7 % COUNT);
}

Test(standings, every_round_has_each_contender_and_none_runs_twice_in_a_row) {
    for (int count = 1; count <= JG_MAX_RACE_SIZE; ++count) {
        int order[JG_MAX_RACE_TURNS];
        int runs[JG_MAX_RACE_SIZE] = {0};
        jg_standings_order(count, JG_MAX_RACE_ROUNDS, order);
        for (int turn = 0; turn < count * JG_MAX_RACE_ROUNDS; ++turn) {
            cr_assert_eq(runs[order[turn]]++, turn / count);
            if (count > 1 && turn > 0) cr_assert_neq(order[turn], order[turn - 1]);
        }
    }
}

Test(standings, steps_of_the_clock_and_a_stalled_turn_do_not_change_the_ratios) {
    int order[TURNS];
    double turns_us[TURNS];
    double times_us[COUNT];
    jg_standings_order(COUNT, ROUNDS, order);
    for (int turn = 0; turn < TURNS; ++turn)
        turns_us[turn] = true_time_us(order[turn]) * (turn < 21 ? 1 : turn < 41 ? 1.05 : 1.1);
    turns_us[60] *= 2;

    jg_standings_judge(COUNT, ROUNDS, order, turns_us, times_us);
    for (int contender = 0; contender < COUNT; ++contender)
        cr_expect_float_eq(times_us[contender] / times_us[0], true_time_us(contender) / true_time_us(0), 1e-3);
    cr_expect_float_eq(times_us[0], 1050, 51);
}

Test(standings, a_lone_contender_gets_its_median) {
    const int order[] = {0, 0, 0};
    const double turns_us[] = {30, 10, 20};
    double time_us = 0;
    jg_standings_judge(1, 3, order, turns_us, &time_us);
    cr_expect_float_eq(time_us, 20, 1e-9);
}

Test(standings, time_back_to_back_decides_a_near_tie_and_no_more) {
    const double slow_in_chains_us = jg_standings_score_us(13, 16.0 / 13);
    cr_expect_lt(jg_standings_score_us(13.5, 1), slow_in_chains_us);
    cr_expect_gt(jg_standings_score_us(13.8, 1), slow_in_chains_us);
    cr_expect_lt(jg_standings_score_us(13, 1.01), jg_standings_score_us(13.13, 1), "spaced counts for more");
}
