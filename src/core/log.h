/* What the library says when asked to. */
#pragma once

#include "jitgemm.h"

typedef struct jg_logger {
    jitgemm_log_level level;
    jitgemm_log_callback callback; /* NULL for stderr */
    void *context;
} jg_logger;

/* Writes one line if the logger's level asks for it. Control characters are escaped, since arguments may be a file's
 * text. */
__attribute__((format(printf, 3, 4))) void jg_log(const jg_logger *logger, jitgemm_log_level level, const char *format,
                                                  ...);
