/* A family and knobs by name: the form that is stored, forced and shown. Nothing here is trusted to be legal. */
#pragma once

#include "core/error.h"

#include <stdbool.h>

enum { JG_NAME_BYTES = 24, JG_MAX_SETTINGS = 32 };

typedef struct jg_setting {
    char name[JG_NAME_BYTES];
    int value;
} jg_setting;

typedef struct jg_settings {
    char family[JG_NAME_BYTES]; /* empty for none */
    int count;
    jg_setting knobs[JG_MAX_SETTINGS];
} jg_settings;

static inline bool jg_settings_are_empty(const jg_settings *settings) {
    return !settings->family[0] && !settings->count;
}

/* Reads "hopper,tile_n=128,stages=4", in which the family and the knobs are both optional. */
jitgemm_status jg_settings_parse(const char *text, jg_settings *settings, jg_error *error);

/* NULL if the knob is not set. */
const jg_setting *jg_settings_find(const jg_settings *settings, const char *name);

/* The text that jg_settings_parse reads. */
typedef struct jg_settings_text {
    char text[(JG_MAX_SETTINGS + 1) * (JG_NAME_BYTES + 12)];
} jg_settings_text;
jg_settings_text jg_settings_describe(const jg_settings *settings);
