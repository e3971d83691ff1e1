/* Text from files and databases, made safe to show in a terminal. */
#pragma once

#include <stdio.h>

typedef struct jg_printable_text {
    char text[4096];
} jg_printable_text;

/* Formats like printf, and spells each control character as \xNN, line breaks too. Other UTF-8 stays as it is. What
 * does not fit is cut off. */
__attribute__((format(printf, 1, 2))) jg_printable_text jg_printable(const char *format, ...);

/* Prints a message of several lines, each escaped as above. All but the first get the indent. */
void jg_printable_lines(FILE *file, const char *message, const char *indent);
