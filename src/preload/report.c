#include "preload/report.h"

#include "preload/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct row {
    const char *function, *reason;
    jg_fate fate;
    int64_t calls;
    double operations;
    char detail[JG_REPORT_DETAIL_BYTES];
    struct row *next;
} row;

#define VARIABLE "JITGEMM_CUBLAS_REPORT"

static bool has_seen_call, is_wanted;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static row *rows; /* in the order of their first calls */

static void print_row(const row *entry) {
    static const char *const fates[] = {
        [JG_SERVED] = "served", [JG_PASSED_ON] = "passed on: ", [JG_FAILED] = "failed: "};
    fprintf(stderr, "jitgemm: %10" PRId64 " %12.1f  %-29s  %s%s", entry->calls, entry->operations * 1e-9,
            entry->function, fates[entry->fate], entry->reason);
    if (entry->detail[0]) fprintf(stderr, " (%.*s)", (int)strcspn(entry->detail, "\n"), entry->detail);
    fputc('\n', stderr);
}

static void print(void) {
    pthread_mutex_lock(&mutex);
    row all = {0}, served = {0};
    for (const row *entry = rows; entry; entry = entry->next) {
        all.calls += entry->calls;
        all.operations += entry->operations;
        if (entry->fate != JG_SERVED) continue;
        served.calls += entry->calls;
        served.operations += entry->operations;
    }
    if (rows) {
        fprintf(stderr, "jitgemm: served %" PRId64 " of %" PRId64 " cuBLAS calls, with %.1f%% of their operations\n",
                served.calls, all.calls, served.operations > 0 ? 100 * served.operations / all.operations : 0);
        fprintf(stderr, "jitgemm: %10s %12s  %-29s  %s\n", "calls", "GFLOP", "function", "outcome");
    }
    for (const row *entry = rows; entry; entry = entry->next) print_row(entry);
    pthread_mutex_unlock(&mutex);
}

/* A forked child reports its own calls alone. */
static void forget(void) {
    rows = NULL;
    pthread_mutex_init(&mutex, NULL);
}

static void start(void) {
    is_wanted = jg_preload_is_switched_on(VARIABLE) && pthread_atfork(NULL, NULL, forget) == 0 && atexit(print) == 0;
    has_seen_call = true;
}

static pid_t loading_process;

__attribute__((constructor)) static void note_process(void) {
    loading_process = getpid();
}

/* Silence would not tell a program that never reaches cuBLAS's symbols from one that lacks the library. A forked child
 * is no program of its own. */
__attribute__((destructor)) static void print_absence(void) {
    if (has_seen_call || getpid() != loading_process || !jg_preload_is_switched_on(VARIABLE)) return;
    fprintf(
        stderr,
        "jitgemm: served 0 of 0 cuBLAS calls in %s. A program that links cuBLAS statically, or looks its functions up "
        "itself, is not seen\n",
        program_invocation_short_name);
}

/* NULL if there is no memory for a new row. */
static row *row_for(const char *function, const jg_verdict *verdict) {
    const char *reason = verdict->reason ? verdict->reason : "";
    row **link = &rows;
    for (; *link; link = &(*link)->next)
        if ((*link)->function == function && (*link)->fate == verdict->fate && strcmp((*link)->reason, reason) == 0)
            return *link;
    row *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (row){.function = function, .reason = reason, .fate = verdict->fate};
    if (verdict->detail) snprintf(added->detail, sizeof added->detail, "%s", verdict->detail);
    return *link = added;
}

void jg_preload_record(const char *function, const jg_verdict *verdict, double operations) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (!is_wanted) return;
    pthread_mutex_lock(&mutex);
    row *entry = row_for(function, verdict);
    if (entry) {
        ++entry->calls;
        if (operations > 0) entry->operations += operations;
    }
    pthread_mutex_unlock(&mutex);
}
