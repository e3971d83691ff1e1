/* Races contenders against a search's leaders. Calls are spaced, as in a model, and near ties then race back to back
 * too. Private to src/tune. */
#pragma once

#include "tune/tuning.h"

/* Qualifies the contenders that have not raced. The fast ones race the leaders, and the best of all then lead. */
jitgemm_status jg_heat_run(jg_tuning *t, jg_error *error);

/* Sorts the field, which includes the leaders. Power moves the clock from one race to the next, so the leaders serve
 * as a yardstick that puts all earlier times on this race's scale. */
jitgemm_status jg_heat_race(jg_tuning *t, jg_contender **field, int count, int rounds, double turn_us, jg_error *error);
