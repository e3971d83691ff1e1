#include "shapes/escape.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How many bytes from `place` on, within `text`, must be escaped. */
typedef int (*escape_rule)(const char *text, const char *place);

static int control_bytes(const char *text, const char *place) {
    (void)text;
    const unsigned char *byte = (const unsigned char *)place;
    if (byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] <= 0x9f) return 2; /* the C1 controls, in UTF-8 */
    return byte[0] < ' ' || byte[0] == 0x7f;
}

static bool is_escape(const char *place) {
    return place[0] == '\\' && place[1] == 'x' && isxdigit((unsigned char)place[2]) &&
           isxdigit((unsigned char)place[3]) && strncmp(place + 2, "00", 2) != 0;
}

/* A spreadsheet that splits at semicolons does so inside quotes too, unless those open its own cell. */
static int unsafe_cell_bytes(const char *text, const char *place) {
    if (strncmp(place, "\u00a0", 2) == 0) return 2;
    if (place == text && strchr("=+-@ ", *place)) return 1;
    if (*place == ';' || *place == '#' || is_escape(place) || strcmp(place, " ") == 0) return 1;
    return control_bytes(text, place);
}

static void escape(const char *text, escape_rule rule, char *copy, size_t bytes) {
    size_t length = 0;
    int pending = 0;
    for (const char *place = text; *place; ++place) {
        pending = pending > 1 ? pending - 1 : rule(text, place);
        if (length + (pending ? JG_ESCAPE_BYTES : 1) >= bytes) break;
        length += (size_t)snprintf(copy + length, bytes - length, pending ? "\\x%02x" : "%c", (unsigned char)*place);
    }
    copy[length] = '\0';
}

void jg_escape_for_terminal(const char *text, char *copy, size_t bytes) {
    escape(text, control_bytes, copy, bytes);
}

void jg_escape_for_cell(const char *text, char *copy, size_t bytes) {
    escape(text, unsafe_cell_bytes, copy, bytes);
}

bool jg_escape_undo(const char *cell, char *copy, size_t bytes) {
    for (; *cell && bytes > 1; --bytes) {
        const bool is_escaped = is_escape(cell);
        *copy++ = (char)(is_escaped ? strtol((char[]){cell[2], cell[3], '\0'}, NULL, 16) : *cell);
        cell += is_escaped ? JG_ESCAPE_BYTES : 1;
    }
    *copy = '\0';
    return !*cell;
}
