/* Measured trials as a file: CSV with a key's columns, and then device, arch, time_us and kernel. Knobs are spelled by
 * name, so a file outlasts changes to the families. */
#pragma once

#include "plan/candidate.h"

#include <stdio.h>

typedef struct jg_timed_candidate {
    jg_candidate candidate; /* legal for its problem */
    double time_us;
} jg_timed_candidate;

/* The trials of one problem on one model of GPU. */
typedef struct jg_timed_problem {
    jg_key key; /* canonical */
    jg_device device;
    jg_timed_candidate *trials; /* fastest first; at least one */
    int trial_count;
} jg_timed_problem;

typedef struct jg_trials {
    jg_timed_problem *problems; /* in the order of their first rows */
    int problem_count;
} jg_trials;

/* Fails with INVALID_ARGUMENT unless the library knows this very GPU's SMs and rates, which estimates need. */
jitgemm_status jg_trials_device(const char *name, const char *arch, jg_device *device, jg_error *error);

/* A file is a header and any rows. `key` is canonical, and `device` is from jg_trials_device. */
void jg_trials_write_header(FILE *file);
void jg_trials_write_row(FILE *file, const jg_key *key, const jg_device *device, const jg_settings *settings,
                         double time_us);

/* Reads a file, or stdin for "-". Trials whose knobs this version cannot run are skipped, with one warning. Bad input,
 * or a file without a usable trial, is INVALID_ARGUMENT. The caller frees `trials`, even after a failure. */
jitgemm_status jg_trials_read(const char *path, jg_trials *trials, jg_error *error);

void jg_trials_free(jg_trials *trials);
