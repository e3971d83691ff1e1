#include "core/settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = ", \t";

/* Reads one item, "name" or "name=value", of `length` characters. */
static jitgemm_status parse_item(const char *item, int length, jg_settings *settings, jg_error *error) {
    const char *equals = memchr(item, '=', (size_t)length);
    const int name_length = equals ? (int)(equals - item) : length;
    if (name_length == 0 || name_length >= JG_NAME_BYTES)
        return JG_INVALID(error, "'%.*s' does not start with a family or knob name", length, item);
    if (!equals) {
        if (settings->family[0])
            return JG_INVALID(error, "'%.*s' follows the family '%s': write a knob as name=value", length, item,
                              settings->family);
        memcpy(settings->family, item, (size_t)length);
        return JITGEMM_OK;
    }

    char *end;
    const long value = strtol(equals + 1, &end, 10);
    if (end == equals + 1 || end != item + length || value < INT_MIN || value > INT_MAX)
        return JG_INVALID(error, "'%.*s' needs a whole number as its value", length, item);
    if (settings->count == JG_MAX_SETTINGS) return JG_INVALID(error, "there are more than %d knobs", JG_MAX_SETTINGS);
    jg_setting setting = {.value = (int)value};
    memcpy(setting.name, item, (size_t)name_length);
    if (jg_settings_find(settings, setting.name))
        return JG_INVALID(error, "the knob '%s' is given twice", setting.name);
    settings->knobs[settings->count++] = setting;
    return JITGEMM_OK;
}

jitgemm_status jg_settings_parse(const char *text, jg_settings *settings, jg_error *error) {
    *settings = (jg_settings){0};
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        const size_t length = strcspn(text, separators);
        JG_TRY(parse_item(text, (int)length, settings, error));
        text += length;
    }
    return JITGEMM_OK;
}

const jg_setting *jg_settings_find(const jg_settings *settings, const char *name) {
    for (int index = 0; index < settings->count; ++index)
        if (strcmp(settings->knobs[index].name, name) == 0) return &settings->knobs[index];
    return NULL;
}

jg_settings_text jg_settings_describe(const jg_settings *settings) {
    jg_settings_text described;
    int length = snprintf(described.text, sizeof described.text, "%s", settings->family);
    for (const jg_setting *knob = settings->knobs; knob < settings->knobs + settings->count; ++knob)
        length += snprintf(described.text + length, sizeof described.text - (size_t)length, "%s%s=%d",
                           length ? "," : "", knob->name, knob->value);
    return described;
}
