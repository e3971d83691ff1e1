/* Users' text, made harmless by writing some of its bytes as \xNN. Each function cuts its copy to fit `bytes`. */
#pragma once

#include "core/base.h"

enum { JG_ESCAPE_BYTES = 4 }; /* what one byte may become */

/* Escapes control characters. */
void jg_escape_for_terminal(const char *text, char *copy, size_t bytes);

/* Also escapes whatever a spreadsheet would take for a formula or a delimiter, and whatever reading a cell would lose.
 */
void jg_escape_for_cell(const char *text, char *copy, size_t bytes);

/* Restores the text that jg_escape_for_cell was given. False if it was cut. */
bool jg_escape_undo(const char *cell, char *copy, size_t bytes);
