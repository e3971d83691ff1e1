#include "core/describe.h"

#include "core/columns.h"
#include "core/program_text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_PROGRAM_BYTES = 240 };

__attribute__((format(printf, 2, 3))) static void append(jg_key_text *described, const char *format, ...) {
    const size_t length = strlen(described->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described->text + length, sizeof described->text - length, format, arguments);
    va_end(arguments);
}

jg_key_text jg_key_describe(const jg_key *key) {
    const jg_key_cells cells = jg_key_spell(key);
    jg_key_text described = {""};
    append(&described, "%" PRId64 "x%" PRId64 "x%" PRId64 " %s %s>%s", key->m, key->n, key->k,
           cells.text[JG_COLUMN_LAYOUT], cells.text[JG_COLUMN_TYPE], cells.text[JG_COLUMN_OUT]);
    if (jg_key_is_grouped(key) || key->batch != 1)
        append(&described, " %s %" PRId64, jg_key_is_grouped(key) ? "groups" : "batch", key->batch);
    if (key->is_gathered) append(&described, " gathered");
    if (key->indirect) append(&described, " by pointers");
    if (key->fusions[JG_A].scaling || key->fusions[JG_B].scaling)
        append(&described, " scales %s,%s", cells.text[JG_COLUMN_SCALE_A], cells.text[JG_COLUMN_SCALE_B]);
    if (key->bias_type) append(&described, " %s %s bias", cells.text[JG_COLUMN_BIAS_TYPE], cells.text[JG_COLUMN_BIAS]);
    if (key->c_type) append(&described, " %s C", cells.text[JG_COLUMN_C_TYPE]);
    if (key->has_addend) append(&described, " addend");
    if (jg_key_is_gated(key)) append(&described, " gated");
    if (key->activation) append(&described, " %s", cells.text[JG_COLUMN_ACTIVATION]);
    if (key->program.node_count) {
        const jg_program_text program = jg_program_describe(&key->program);
        append(&described, " {%.*s%s}", SHOWN_PROGRAM_BYTES, program.text,
               strlen(program.text) > SHOWN_PROGRAM_BYTES ? "..." : "");
    }
    if (key->device_factors) append(&described, " device factors");
    const int a = key->formats[JG_A].align_bytes, b = key->formats[JG_B].align_bytes,
              d = key->formats[JG_D].align_bytes;
    if (jg_min(jg_min(a, b), d) < JG_FULL_ALIGN_BYTES) append(&described, " align %d,%d,%d", a, b, d);
    if (key->reproducible) append(&described, " reproducible");
    return described;
}
