#pragma once

/* strtod with a decimal point, whatever the process's locale. */
double jg_read_real(const char *text, char **end);
