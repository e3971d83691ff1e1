#include "core/printable.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

/* Terminals also obey the controls from 0x80 to 0x9f: as bare bytes, and in UTF-8, where they follow 0xc2. */
static bool is_control(const unsigned char *byte, int continuations_due) {
    if (*byte == 0xc2) return byte[1] >= 0x80 && byte[1] <= 0x9f;
    return *byte < ' ' || *byte == 0x7f || (*byte >= 0x80 && *byte <= 0x9f && !continuations_due);
}

static int continuations_after(unsigned char byte, int due) {
    return byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : byte >= 0xc2 ? 1 : byte >= 0x80 && due ? due - 1 : 0;
}

jg_printable_text jg_printable(const char *format, ...) {
    jg_printable_text shown;
    unsigned char raw[sizeof shown.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf((char *)raw, sizeof raw, format, arguments);
    va_end(arguments);

    char *end = shown.text;
    int due = 0;
    for (const unsigned char *byte = raw; *byte && end + sizeof "\\x00" <= shown.text + sizeof shown.text; ++byte) {
        const bool is_escaped = is_control(byte, due);
        if (is_escaped)
            end += sprintf(end, "\\x%02x", *byte);
        else
            *end++ = (char)*byte;
        due = is_escaped ? 0 : continuations_after(*byte, due);
    }
    *end = '\0';
    return shown;
}

void jg_printable_lines(FILE *file, const char *message, const char *indent) {
    const char *line = message;
    do {
        const int length = (int)strcspn(line, "\n");
        fprintf(file, "%s%s\n", line == message ? "" : indent, jg_printable("%.*s", length, line).text);
        line += length;
    } while (*line++);
}
