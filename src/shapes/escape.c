#include "shapes/escape.h"

#include "core/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\u00a0"

enum { ESCAPE_BYTES = 4 };

static bool is_escape(const char *place) {
    return place[0] == '\\' && place[1] == 'x' && jg_is_hex_digit(place[2]) && jg_is_hex_digit(place[3]) &&
           strncmp(place + 2, "00", 2) != 0;
}

/* How many bytes from `place` on must be escaped. Quotes are no help with a semicolon: a spreadsheet that splits at
 * those honours only the quotes that open its own cells. A # could start one of an export's marks. */
static int unsafe_bytes(const char *place, bool is_first) {
    if (strncmp(place, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) return (int)strlen(NO_BREAK_SPACE);
    return strchr(is_first ? ";#=+-@ " : ";#", *place) || strcmp(place, " ") == 0 || is_escape(place);
}

jg_printable_text jg_escape_cell(const char *text) {
    jg_printable_text cell = {""};
    char *end = cell.text;
    int pending = 0;
    for (const char *place = text; *place && end + ESCAPE_BYTES < cell.text + sizeof cell.text; ++place) {
        pending = pending > 1 ? pending - 1 : unsafe_bytes(place, place == text);
        if (pending)
            end += sprintf(end, "\\x%02x", (unsigned char)*place);
        else
            *end++ = *place;
    }
    return jg_printable("%s", cell.text);
}

bool jg_escape_undo(const char *cell, char *copy, size_t bytes) {
    for (; *cell && bytes > 1; --bytes) {
        const bool is_escaped = is_escape(cell);
        *copy++ = (char)(is_escaped ? strtol((char[]){cell[2], cell[3], '\0'}, NULL, 16) : *cell);
        cell += is_escaped ? ESCAPE_BYTES : 1;
    }
    *copy = '\0';
    return !*cell;
}
