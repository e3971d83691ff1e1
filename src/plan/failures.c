#include "plan/failures.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FAILURES = 1024 };

typedef struct jg_failure {
    struct jg_failure *older;
    jg_cubin_id id;
    jitgemm_status status;
    jg_error error;
} jg_failure;

void jg_failures_add(jg_failures *failures, const jg_cubin_id *id, jitgemm_status status, const jg_error *error) {
    jg_failure *added = failures->count < MAX_FAILURES ? malloc(sizeof *added) : NULL;
    if (!added) return;
    *added = (jg_failure){.id = *id, .status = status, .error = *error};
    while (!atomic_compare_exchange_weak(&failures->newest, &added->older, added)) {
    }
    ++failures->count;
}

jitgemm_status jg_failures_recall(const jg_failures *failures, const jg_cubin_id *id, jg_error *error) {
    const jg_failure *failure = failures->newest;
    while (failure && memcmp(&failure->id, id, sizeof *id) != 0) failure = failure->older;
    if (!failure) return JITGEMM_OK;
    *error = failure->error;
    return failure->status;
}

void jg_failures_free(jg_failures *failures) {
    for (jg_failure *failure = failures->newest, *older = NULL; failure; failure = older) {
        older = failure->older;
        free(failure);
    }
}
