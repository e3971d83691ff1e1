#include "preload/serve.h"

#include "preload/environment.h"
#include "preload/report.h"
#include "preload/translate.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

/* The library is opened at the first GEMM, or for a program that loads eagerly at its first handle. Every child process
 * inherits LD_PRELOAD, and one that multiplies nothing should neither load SQLite nor have its own copy displaced. The
 * runtimes are never closed: threads may be calling cuBLAS until the process ends. */
static struct {
    __typeof__(jitgemm_open) *open;
    __typeof__(jitgemm_load_ready) *load_ready;
    __typeof__(jitgemm_gemm) *gemm;
    __typeof__(jitgemm_query) *query;
    __typeof__(jitgemm_epilogue_create) *epilogue_create;
    __typeof__(jitgemm_epilogue_destroy) *epilogue_destroy;
    __typeof__(jitgemm_last_error) *last_error;
    __typeof__(jitgemm_status_name) *status_name;
    jitgemm_runtime *runtime;
    jitgemm_runtime *invariant_runtime; /* for the callers who want batch invariance */
    atomic_bool has_loaded_ready;
    char failure[JG_REPORT_DETAIL_BYTES];
} jitgemm;

static jitgemm_runtime *open_runtime(jitgemm_switch reproducible) {
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.reproducible = reproducible;
    if (!jg_preload_environment()->names_gpus) options.native_only = JITGEMM_ON;
    if (!jg_preload_environment()->names_mode) options.tune = JITGEMM_TUNE_BACKGROUND;
    jitgemm_runtime *runtime = NULL;
    (void)jitgemm.open(&options, &runtime);
    return runtime;
}

static void start(void) {
    void *library = dlopen(JG_LIBRARY_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library || !(jitgemm.open = dlsym(library, "jitgemm_open")) ||
        !(jitgemm.load_ready = dlsym(library, "jitgemm_load_ready")) ||
        !(jitgemm.gemm = dlsym(library, "jitgemm_gemm")) || !(jitgemm.query = dlsym(library, "jitgemm_query")) ||
        !(jitgemm.epilogue_create = dlsym(library, "jitgemm_epilogue_create")) ||
        !(jitgemm.epilogue_destroy = dlsym(library, "jitgemm_epilogue_destroy")) ||
        !(jitgemm.last_error = dlsym(library, "jitgemm_last_error")) ||
        !(jitgemm.status_name = dlsym(library, "jitgemm_status_name")))
        snprintf(jitgemm.failure, sizeof jitgemm.failure, "%s", dlerror());
    else if (!(jitgemm.runtime = open_runtime(0)))
        snprintf(jitgemm.failure, sizeof jitgemm.failure, "%s", jitgemm.last_error());

    /* The user of a preloaded program has no status to read. */
    if (!jitgemm.runtime) fprintf(stderr, "jitgemm: cannot start, so cuBLAS does all the work: %s\n", jitgemm.failure);
}

static bool has_started(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return jitgemm.runtime != NULL;
}

void jg_preload_note_new_handle(const jg_cublas *cublas) {
    if (jg_preload_environment()->loads_eagerly && !jg_preload_is_inner_call(cublas) && has_started() &&
        jitgemm.load_ready(jitgemm.runtime, NULL) == JITGEMM_OK)
        jitgemm.has_loaded_ready = true;
}

static void start_invariant(void) {
    jitgemm.invariant_runtime = open_runtime(JITGEMM_ON);
}

/* Batch invariance needs one library to compute every size, which neither strict mode nor the ready kernels alone can
 * promise. For fp8 only the portable kernels have it, and cuBLAS is faster. Sums of integers are the same in any order.
 */
static jg_obstacle pick_runtime(const jg_request *request, const jitgemm_problem *problem, jitgemm_runtime **runtime) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const jg_environment *environment = jg_preload_environment();
    *runtime = jitgemm.runtime;
    if (!jg_preload_wants_invariance(request, environment) || problem->a.type == JITGEMM_I8) return NULL;
    if (environment->is_strict) return "batch invariance in strict mode";
    if (environment->loads_eagerly) return "batch invariance under CUDA_MODULE_LOADING=EAGER";
    if (jg_preload_is_fp8(problem->a.type)) return "batch invariance in fp8";
    pthread_once(&once, start_invariant);
    *runtime = jitgemm.invariant_runtime;
    return *runtime ? NULL : "batch invariance, for which jitgemm did not start";
}

/* Each text is parsed at its first use, and kept. Of two threads that both parse it, the later one drops its copy. */
static jitgemm_status find_epilogue(const jg_lt_program *program, const jitgemm_epilogue **found) {
    static const jitgemm_epilogue *_Atomic parsed[JG_LT_PROGRAMS];
    const jitgemm_epilogue *_Atomic *kept = &parsed[jg_lt_program_number(program)];
    if ((*found = *kept)) return JITGEMM_OK;
    jitgemm_epilogue *own = NULL;
    const jitgemm_status status = jitgemm.epilogue_create(jg_lt_program_text(program, NULL).text, &own);
    if (status != JITGEMM_OK) return status;
    if (atomic_compare_exchange_strong(kept, found, own))
        *found = own;
    else
        jitgemm.epilogue_destroy(own);
    return JITGEMM_OK;
}

static jg_verdict run(jitgemm_runtime *runtime, jg_translation *call, void *stream) {
    jitgemm_problem *problem = &call->problem;
    jitgemm_status status = problem->operand_count ? find_epilogue(&call->program, &problem->epilogue) : JITGEMM_OK;
    if (status == JITGEMM_OK) status = jitgemm.gemm(runtime, problem, stream);
    if (status == JITGEMM_OK) return (jg_verdict){JG_SERVED, NULL, NULL};

    static _Thread_local char message[JG_REPORT_DETAIL_BYTES]; /* the query replaces the library's */
    snprintf(message, sizeof message, "%s", jitgemm.last_error());
    jitgemm_choice choice;
    const bool may_have_launched =
        status == JITGEMM_DEVICE_ERROR && jitgemm.query(runtime, problem, stream, &choice) != JITGEMM_NOT_TUNED;

    /* cuBLAS could not redo a call whose input may be partly overwritten. */
    const bool may_have_lost_input = may_have_launched && call->overwrites_input;
    return (jg_verdict){may_have_lost_input ? JG_FAILED : JG_PASSED_ON, jitgemm.status_name(status), message};
}

static jg_verdict run_in(jitgemm_runtime *runtime, const jg_request_workspace *workspace, jg_translation *call,
                         void *stream) {
    atomic_bool *is_busy = workspace->is_busy;
    if (!workspace->address || (is_busy && atomic_exchange(is_busy, true))) return run(runtime, call, stream);
    call->problem.workspace = workspace->address;
    call->problem.workspace_bytes = (int64_t)workspace->bytes;
    call->problem.workspace_is_optional = 1;
    const jg_verdict verdict = run(runtime, call, stream);
    if (is_busy) *is_busy = false;
    return verdict;
}

static jg_verdict multiply(const jg_request *request) {
    const jg_environment *environment = jg_preload_environment();
    /* Loading a kernel waits for running ones, which in such a program may be waiting for this thread. */
    if (environment->loads_eagerly && !jitgemm.has_loaded_ready)
        return (jg_verdict){JG_PASSED_ON, "CUDA_MODULE_LOADING=EAGER, without ready kernels", NULL};
    if (!has_started()) return (jg_verdict){JG_PASSED_ON, "jitgemm did not start", jitgemm.failure};

    jg_translation call;
    jitgemm_runtime *runtime = NULL;
    jg_obstacle obstacle = jg_preload_translate(request, environment, &call);
    if (!obstacle) obstacle = pick_runtime(request, &call.problem, &runtime);
    if (obstacle) return (jg_verdict){JG_PASSED_ON, obstacle, NULL};
    return run_in(runtime, &request->workspace, &call, request->stream);
}

bool jg_preload_serve(const jg_cublas *cublas, jg_request_reader read, const void *arguments, int *status) {
    if (jg_preload_is_inner_call(cublas)) return false;
    const size_t major = cublas->version / 10000;
    jg_request request = {0};
    const jg_obstacle obstacle = major == 12 || major == 13 ? read(cublas, arguments, &request)
                                 : major                    ? "a cuBLAS other than 12 or 13"
                                                            : "a cuBLAS that cannot be identified";
    const jg_verdict verdict = obstacle ? (jg_verdict){JG_PASSED_ON, obstacle, NULL} : multiply(&request);
    const double per_product = jg_preload_is_complex(jg_preload_type(request.a.type)) ? 8 : 2;
    jg_preload_record(cublas->name, &verdict,
                      per_product * (double)request.m * (double)request.n * (double)request.k * (double)request.batch);
    *status = verdict.fate == JG_SERVED ? JG_CUBLAS_STATUS_SUCCESS : JG_CUBLAS_STATUS_EXECUTION_FAILED;
    return verdict.fate != JG_PASSED_ON;
}
