/* What tuning finds out about one problem on one GPU. */
#pragma once

#include "core/settings.h"

/* In rising rank. */
typedef enum jg_state {
    JG_ESTIMATED,   /* by the cost model, or measured on another GPU */
    JG_PROVISIONAL, /* timed while other work ran on the GPU */
    JG_MEASURED,
    JG_PINNED,
} jg_state;

/* "estimated", "provisional", "measured" or "pinned". */
const char *jg_state_name(jg_state state);

/* "quick", "default" or "exhaustive", and back again in any letter case: 0 if there is no such effort. */
const char *jg_effort_name(jitgemm_effort effort);
jitgemm_effort jg_effort_named(const char *name);

/* Settings describe the problem in its canonical form. */
typedef struct jg_choice {
    jg_settings winner;
    jg_settings fallback; /* the fastest that needs no workspace, where the winner needs some; else without a family */
    jg_state state;
    int search; /* the version of the search, which rises when searching again is likely to pay */
    jitgemm_effort effort;
    double time_us; /* 0 if not timed */
} jg_choice;

/* Makes it what a choice counts as on another GPU, or for another size. */
static inline void jg_choice_borrow(jg_choice *choice) {
    choice->state = JG_ESTIMATED;
    choice->time_us = 0;
}

/* Orders choices by the families and knobs of their winners and fallbacks: 0 if those are the same. */
int jg_choice_compare_kernels(const jg_choice *first, const jg_choice *second);

typedef struct jg_trial {
    jg_settings settings;
    double estimate_us;
    double time_us;    /* 0 if not timed */
    int rounds;        /* of the race that it lasted */
    int registers;     /* of its kernel, for each thread; 0 if it was not compiled */
    char dropped[192]; /* why it could not race; empty if it did */
} jg_trial;
