/* The order of the turns in a race, and what their times say about each contender. Pure.
 *
 * Under load the GPU's clock drifts by a tenth within a race, but barely from one turn to the next. So the order
 * changes every round, and each turn is judged against its two neighbours. */
#pragma once

#include "verify/timing.h"

/* Writes the contender of each of count * rounds turns. Each round has all, and none runs twice in a row. */
void jg_standings_order(int count, int rounds, int *order);

/* Gives each contender's time for a turn, at the race's typical clock. */
void jg_standings_judge(int count, int rounds, const int *order, const double *turns_us, double *times_us);

/* Work that shares the GPU, be it another stream's or another process's time slice, makes some turns far longer than
 * the same contender's others. The clock's drift does not, and a hiccup of the host only one or two. */
typedef struct jg_steadiness {
    double total_us, excess_us;
    int long_turns;
} jg_steadiness;

void jg_steadiness_add(jg_steadiness *steadiness, int count, int rounds, const int *order, const double *turns_us);
bool jg_steadiness_is_poor(const jg_steadiness *steadiness);

/* A contender's spaced time ranks it. Its time back to back adds at most this share, so it decides only among those
 * whose spaced times are this close to the best. */
#define JG_NEAR_TIE_SHARE 0.05

/* The spaced time, raised for being slower back to back than the best of the near ties is. */
double jg_standings_score_us(double spaced_us, double back_to_back_over_best);
