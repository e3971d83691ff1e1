#include "preload/environment.h"

#include "core/words.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

static jg_environment environment;

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value ? value : "";
}

static bool is(const char *name, const char *word) {
    return jg_is_word(variable(name), word);
}

bool jg_preload_is_switched_on(const char *name) {
    return !(is(name, "") || is(name, "0") || is(name, "off") || is(name, "false") || is(name, "no"));
}

/* The text is one or more of ":KIB:COUNT". */
static size_t largest_buffer_bytes(const char *text) {
    size_t largest = *text == ':' ? 0 : SIZE_MAX;
    for (int field = 0; *text == ':'; ++field) {
        char *end = NULL;
        const size_t bytes = strtoul(text + 1, &end, 10) * 1024;
        if (field % 2 == 0 && bytes > largest) largest = bytes;
        text = end;
    }
    return largest;
}

static void read_environment(void) {
    environment = (jg_environment){
        .allows_tf32 = !is("NVIDIA_TF32_OVERRIDE", "0"),
        .emulates_f32 = is("CUBLAS_EMULATE_SINGLE_PRECISION", "1"),
        .emulates_f64 = is("CUBLAS_EMULATE_DOUBLE_PRECISION", "1"),
        .loads_eagerly = is("CUDA_MODULE_LOADING", "EAGER"),
        .wants_batch_invariance = jg_preload_is_switched_on("CUBLAS_BATCH_INVARIANCE_FLAGS"),
        .default_workspace_bytes = largest_buffer_bytes(variable("CUBLAS_WORKSPACE_CONFIG")),
        .names_gpus = !is("JITGEMM_NATIVE_ONLY", ""),
        .names_mode = !is("JITGEMM_TUNE", ""),
        .is_strict = is("JITGEMM_TUNE", "strict"),
    };
}

const jg_environment *jg_preload_environment(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &environment;
}
