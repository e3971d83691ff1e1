/* The table that JITGEMM_CUBLAS_REPORT asks for: what became of the calls, printed at exit. */
#pragma once

enum { JG_REPORT_DETAIL_BYTES = 512 };

typedef enum jg_fate { JG_SERVED, JG_PASSED_ON, JG_FAILED } jg_fate;

typedef struct jg_verdict {
    jg_fate fate;
    const char *reason; /* a constant; NULL if served */
    const char *detail; /* may be NULL; the first for each reason is copied */
} jg_verdict;

/* `function` is a constant too. Does nothing unless the report was asked for. */
void jg_preload_record(const char *function, const jg_verdict *verdict, double operations);
