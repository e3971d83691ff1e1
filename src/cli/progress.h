/* How far a list of shapes has come, on stderr: a bar on a terminal, and otherwise a line every few seconds. */
#pragma once

#include "shapes/shapes.h"

typedef struct jg_progress {
    bool is_terminal, is_drawn;
    int done, count;
    double left_cost, worked_cost;
    double start_ms, printed_ms;
} jg_progress;

jg_progress jg_progress_start(const jg_shapes *shapes);

/* Before each shape. */
void jg_progress_show(jg_progress *progress, const jg_key *key);

/* Before anything else is printed. */
void jg_progress_hide(jg_progress *progress);

/* After each shape. One that took no work says nothing about the pace. */
void jg_progress_advance(jg_progress *progress, const jg_key *key, bool took_work);
