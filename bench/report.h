/* What the benchmark prints and writes. */
#pragma once

#include "measure.h"
#include "shapes/shapes.h"

enum { MAX_RUNS = 99 };

/* One shape's figures over all runs. */
typedef struct row {
    jg_shape shape;
    bool skipped;                          /* unsupported, or it failed */
    double ratios[WAYS][RIVALS][MAX_RUNS]; /* as measurement_ratio gives them */
    double first_call_ms;                  /* in the first run */
} row;

void report_heading(const jg_device *device);
void report_shape(const jg_shape *shape, const measurement *result);

/* The file is a shape list too. Each row is flushed, so that a run that is cut short leaves what it had. */
void report_csv_heading(FILE *file, jg_column_set columns);
void report_csv_row(FILE *file, jg_column_set columns, const jg_shape *shape, int run, const jg_device *device,
                    const measurement *result);

/* The tables by suite, for each way that was timed: against the peers, and against any other build. */
jitgemm_status report_summary(const row *rows, int count, int runs, jg_error *error);
