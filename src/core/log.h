/* What the library says when asked to. */
#pragma once

#include "jitgemm.h"

typedef struct jg_logger {
    jitgemm_log_level level;
} jg_logger;

/* Writes one line to stderr if the logger's level asks for it. */
__attribute__((format(printf, 3, 4))) void jg_log(const jg_logger *logger, jitgemm_log_level level, const char *format,
                                                  ...);
