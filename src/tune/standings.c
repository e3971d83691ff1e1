#include "tune/standings.h"

#include "core/median.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>

enum { SWEEPS = 24, FEWEST_TELLING_TURNS = 4 };
static const double long_turn_ratio = 1.35, telling_share = 0.08;
static const double back_to_back_weight = 0.5; /* beside 1 for the spaced time */

void jg_standings_order(int count, int rounds, int *order) {
    uint32_t state = 1;
    for (int *round = order; round < order + (ptrdiff_t)count * rounds; round += count) {
        round[0] = 0; /* contender 0 ends no round, so nobody runs twice in a row */
        for (int place = 1; place < count; ++place) {
            state = state * 1664525 + 1013904223;
            const int other = 1 + (int)((state >> 16) % (uint32_t)place);
            if (other != place) round[place] = round[other];
            round[other] = place;
        }
    }
}

/* The first sweep takes each contender's median. Each later one corrects every turn by how much slower than usual the
 * turns beside it were, and takes the medians again. */
void jg_standings_judge(int count, int rounds, const int *order, const double *turns_us, double *times_us) {
    const int turns = count * rounds;
    double values[JG_MAX_RACE_TURNS];
    for (int sweep = 0; sweep <= (count > 1 ? SWEEPS : 0); ++sweep) {
        for (int contender = 0; contender < count; ++contender) {
            int found = 0;
            for (int turn = 0; turn < turns; ++turn) {
                if (order[turn] != contender) continue;
                if (sweep == 0) values[found++] = turns_us[turn];
                for (int other = turn - 1; sweep > 0 && other <= turn + 1; other += 2)
                    if (other >= 0 && other < turns)
                        values[found++] = turns_us[turn] * times_us[order[other]] / turns_us[other];
            }
            times_us[contender] = jg_median(values, found);
        }
    }
    for (int turn = 0; turn < turns; ++turn) values[turn] = turns_us[turn] / times_us[order[turn]];
    const double typical = jg_median(values, turns);
    for (int contender = 0; contender < count; ++contender) times_us[contender] *= typical;
}

void jg_steadiness_add(jg_steadiness *steadiness, int count, int rounds, const int *order, const double *turns_us) {
    double shortest_us[JG_MAX_RACE_SIZE] = {0};
    for (int turn = 0; turn < count * rounds; ++turn)
        if (turn < count || turns_us[turn] < shortest_us[order[turn]]) shortest_us[order[turn]] = turns_us[turn];
    for (int turn = 0; turn < count * rounds; ++turn) {
        steadiness->total_us += turns_us[turn];
        if (turns_us[turn] < long_turn_ratio * shortest_us[order[turn]]) continue;
        steadiness->excess_us += turns_us[turn] - shortest_us[order[turn]];
        ++steadiness->long_turns;
    }
}

bool jg_steadiness_is_poor(const jg_steadiness *steadiness) {
    return steadiness->long_turns >= FEWEST_TELLING_TURNS &&
           steadiness->excess_us > telling_share * steadiness->total_us;
}

double jg_standings_score_us(double spaced_us, double back_to_back_over_best) {
    return spaced_us * (1 + fmin(back_to_back_weight * (back_to_back_over_best - 1), JG_NEAR_TIE_SHARE));
}
