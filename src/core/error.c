#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

void jg_error_format(jg_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}
