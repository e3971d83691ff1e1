/* Any text as a cell of CSV that stays text, with some of its bytes written as \xNN. */
#pragma once

#include "core/base.h"
#include "core/printable.h"

/* Escapes control characters, whatever a spreadsheet would take for a formula or a delimiter, and whatever reading a
 * cell would lose. What does not fit is cut off. */
jg_printable_text jg_escape_cell(const char *text);

/* Restores the text that jg_escape_cell was given. False if it does not fit in `bytes`. */
bool jg_escape_undo(const char *cell, char *copy, size_t bytes);
