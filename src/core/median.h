/* The statistic that races and benchmarks use, since one stalled turn does not move it. */
#pragma once

/* Sorts `values`, of which there is at least one. */
double jg_median(double *values, int count);
