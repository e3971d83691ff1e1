#include "preload/serve.h"

#include "preload/report.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

_Thread_local int jg_preload_forwarding_depth;

/* The library is opened at the first GEMM. Every child process inherits LD_PRELOAD, and one that multiplies nothing
 * should neither load SQLite nor have its own copy displaced. The runtime is never closed: threads may be calling
 * cuBLAS until the process ends. */
static struct {
    jitgemm_runtime *runtime;
    __typeof__(jitgemm_gemm) *gemm;
    __typeof__(jitgemm_query) *query;
    __typeof__(jitgemm_last_error) *last_error;
    __typeof__(jitgemm_status_name) *status_name;
    bool allows_tf32;
    char failure[JG_REPORT_DETAIL_BYTES];
} jitgemm;

static void start(void) {
    const char *tf32 = getenv("NVIDIA_TF32_OVERRIDE");
    jitgemm.allows_tf32 = !tf32 || strcmp(tf32, "0") != 0;

    void *library = dlopen(JG_LIBRARY_SONAME, RTLD_LAZY | RTLD_LOCAL);
    __typeof__(jitgemm_open) *open = NULL;
    if (!library || !(open = dlsym(library, "jitgemm_open")) || !(jitgemm.gemm = dlsym(library, "jitgemm_gemm")) ||
        !(jitgemm.query = dlsym(library, "jitgemm_query")) ||
        !(jitgemm.last_error = dlsym(library, "jitgemm_last_error")) ||
        !(jitgemm.status_name = dlsym(library, "jitgemm_status_name")))
        snprintf(jitgemm.failure, sizeof jitgemm.failure, "%s", dlerror());
    else if (open(NULL, &jitgemm.runtime) != JITGEMM_OK)
        snprintf(jitgemm.failure, sizeof jitgemm.failure, "%s", jitgemm.last_error());
}

/* Shapes that got no kernel, by their hashes. Trying again would cost each call far more than cuBLAS takes. A clash
 * only sends one more shape there. */
static _Atomic uint64_t hopeless_shapes[4096];

static uint64_t hash_shape(const jitgemm_problem *p) {
    const int64_t fields[] = {p->m,
                              p->n,
                              p->k,
                              p->batch,
                              p->math,
                              p->a.type,
                              p->a.order,
                              p->b.type,
                              p->b.order,
                              p->d.type,
                              p->d.order,
                              p->bias.type,
                              p->c.type,
                              p->activation,
                              p->a_scales.scaling,
                              p->b_scales.scaling,
                              p->device_alpha != NULL};
    return XXH3_64bits(fields, sizeof fields);
}

static jg_verdict run(const jitgemm_problem *problem, void *stream) {
    const uint64_t hash = hash_shape(problem);
    _Atomic uint64_t *slot = &hopeless_shapes[hash % (sizeof hopeless_shapes / sizeof *hopeless_shapes)];
    if (*slot == hash) return (jg_verdict){JG_PASSED_ON, "a shape that got no kernel before", NULL};
    const jitgemm_status status = jitgemm.gemm(jitgemm.runtime, problem, stream);
    if (status == JITGEMM_OK) return (jg_verdict){JG_SERVED, NULL, NULL};

    static _Thread_local char message[JG_REPORT_DETAIL_BYTES]; /* the query replaces the library's */
    snprintf(message, sizeof message, "%s", jitgemm.last_error());
    jitgemm_choice choice;
    const bool may_have_launched =
        status == JITGEMM_DEVICE_ERROR && jitgemm.query(jitgemm.runtime, problem, stream, &choice) != JITGEMM_NOT_TUNED;
    if (status == JITGEMM_NO_COMPILER || (status == JITGEMM_DEVICE_ERROR && !may_have_launched)) *slot = hash;

    /* cuBLAS could not redo a call whose addend may be partly overwritten. */
    const bool may_have_lost_c = may_have_launched && jg_preload_reads_c(problem) && problem->c.data == problem->d.data;
    return (jg_verdict){may_have_lost_c ? JG_FAILED : JG_PASSED_ON, jitgemm.status_name(status), message};
}

static jg_verdict multiply(const jg_request *request) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (!jitgemm.runtime) return (jg_verdict){JG_PASSED_ON, "jitgemm did not start", jitgemm.failure};

    jitgemm_problem problem;
    const jg_obstacle obstacle = jg_preload_translate(request, jitgemm.allows_tf32, &problem);
    return obstacle ? (jg_verdict){JG_PASSED_ON, obstacle, NULL} : run(&problem, request->stream);
}

bool jg_preload_serve(const jg_cublas *cublas, jg_request_reader read, const void *arguments, int *status) {
    if (jg_preload_forwarding_depth || cublas->is_own_caller) return false;
    const size_t major = cublas->version / 10000;
    jg_request request = {0};
    const jg_obstacle obstacle =
        major == 12 || major == 13 ? read(cublas, arguments, &request) : "a cuBLAS other than 12 or 13";
    const jg_verdict verdict = obstacle ? (jg_verdict){JG_PASSED_ON, obstacle, NULL} : multiply(&request);
    jg_preload_record(cublas->name, &verdict,
                      2.0 * (double)request.m * (double)request.n * (double)request.k * (double)request.batch);
    *status = verdict.fate == JG_SERVED ? JG_CUBLAS_STATUS_SUCCESS : JG_CUBLAS_STATUS_EXECUTION_FAILED;
    return verdict.fate != JG_PASSED_ON;
}
