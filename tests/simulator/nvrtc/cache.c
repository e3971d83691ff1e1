/* The real NVRTC behind a cache on disk, so that tests with fresh databases compile each kernel only once. It can also
 * fail its Nth call. */
#include "cache.h"

#include <nvrtc.h>
#include <xxhash.h>

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

jg_nvrtc_cache jitgemm_nvrtc_cache;

struct _nvrtcProgram {
    nvrtcProgram real;
    uint64_t hash;
    size_t log_bytes, cubin_bytes;
    char *output; /* the log, then the cubin */
};

static void *real_function(const char *name) {
    dlopen(REAL_BUILTINS, RTLD_LAZY); /* NVRTC asks for them by their bare name */
    return dlsym(dlopen(REAL_NVRTC, RTLD_LAZY), name);
}
#define REAL(function) ((__typeof__(function) *)real_function(#function))

static bool fails(const char *function) {
    if (++jitgemm_nvrtc_cache.calls != jitgemm_nvrtc_cache.failing_call) return false;
    jitgemm_nvrtc_cache.failed_function = function;
    return true;
}
#define COUNT_CALL()                                                                                                   \
    if (fails(__func__)) return NVRTC_ERROR_INTERNAL_ERROR

static uint64_t hash_texts(uint64_t hash, int count, const char *const *texts) {
    for (int index = 0; index < count; ++index) hash = XXH64(texts[index], strlen(texts[index]), hash);
    return hash;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return REAL(nvrtcGetErrorString)(result);
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    COUNT_CALL();
    return REAL(nvrtcVersion)(major, minor);
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs) {
    return REAL(nvrtcGetNumSupportedArchs)(numArchs);
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs) {
    return REAL(nvrtcGetSupportedArchs)(supportedArchs);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name, int numHeaders,
                               const char *const *headers, const char *const *includeNames) {
    COUNT_CALL();
    nvrtcProgram real = NULL;
    const nvrtcResult result = REAL(nvrtcCreateProgram)(&real, src, name, numHeaders, headers, includeNames);
    if (result != NVRTC_SUCCESS) return result;
    *prog = calloc(1, sizeof **prog);
    (*prog)->real = real;
    (*prog)->hash = hash_texts(hash_texts(0, 2, (const char *[]){REAL_NVRTC, src}), numHeaders, headers);
    ++jitgemm_nvrtc_cache.live_programs;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog) {
    REAL(nvrtcDestroyProgram)(&(*prog)->real);
    free((*prog)->output);
    free(*prog);
    *prog = NULL;
    --jitgemm_nvrtc_cache.live_programs;
    COUNT_CALL();
    return NVRTC_SUCCESS;
}

/* False for a file that is empty, or that a killed writer left short. */
static bool read_output(nvrtcProgram program, FILE *file) {
    size_t sizes[2];
    if (fread(sizes, sizeof sizes, 1, file) != 1) return false;
    program->log_bytes = sizes[0];
    program->cubin_bytes = sizes[1];
    program->output = malloc(sizes[0] + sizes[1]);
    return fread(program->output, sizes[0] + sizes[1], 1, file) == 1;
}

static nvrtcResult compile_to(nvrtcProgram program, int option_count, const char *const *options, FILE *file) {
    const nvrtcResult result = REAL(nvrtcCompileProgram)(program->real, option_count, options);
    REAL(nvrtcGetProgramLogSize)(program->real, &program->log_bytes);
    REAL(nvrtcGetCUBINSize)(program->real, &program->cubin_bytes);
    free(program->output);
    program->output = malloc(program->log_bytes + program->cubin_bytes);
    REAL(nvrtcGetProgramLog)(program->real, program->output);
    if (result != NVRTC_SUCCESS) return result;

    REAL(nvrtcGetCUBIN)(program->real, program->output + program->log_bytes);
    rewind(file);
    fwrite((size_t[]){program->log_bytes, program->cubin_bytes}, sizeof(size_t), 2, file);
    fwrite(program->output, 1, program->log_bytes + program->cubin_bytes, file);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    COUNT_CALL();
    ++jitgemm_nvrtc_cache.compiles;
    if (jitgemm_nvrtc_cache.refuses_all) return NVRTC_ERROR_COMPILATION;
    char path[PATH_MAX];
    snprintf(path, sizeof path, CACHE_FOLDER "/%016" PRIx64, hash_texts(prog->hash, numOptions, options));
    mkdir(CACHE_FOLDER, 0777);
    FILE *file = fdopen(open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0666), "r+");
    if (!file) return NVRTC_ERROR_INTERNAL_ERROR;
    flock(fileno(file), LOCK_EX);
    const nvrtcResult result = read_output(prog, file) ? NVRTC_SUCCESS : compile_to(prog, numOptions, options, file);
    fclose(file);
    return result;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet) {
    COUNT_CALL();
    *logSizeRet = prog->log_bytes;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log) {
    COUNT_CALL();
    if (prog->output) memcpy(log, prog->output, prog->log_bytes);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet) {
    COUNT_CALL();
    *cubinSizeRet = prog->cubin_bytes;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin) {
    COUNT_CALL();
    memcpy(cubin, prog->output + prog->log_bytes, prog->cubin_bytes);
    return NVRTC_SUCCESS;
}
