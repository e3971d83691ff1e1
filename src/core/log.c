#include "core/log.h"

#include "core/printable.h"

#include <stdarg.h>
#include <stdio.h>

void jg_log(const jg_logger *logger, jitgemm_log_level level, const char *format, ...) {
    if (level > logger->level) return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const jg_printable_text shown = jg_printable("%s", line);
    if (logger->callback)
        logger->callback(logger->context, level, shown.text);
    else
        fprintf(stderr, "jitgemm: %s%s\n", level == JITGEMM_LOG_WARN ? "warning: " : "", shown.text);
}
