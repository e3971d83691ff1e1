/* NVRTC, opened at run time. */
#pragma once

#include "core/error.h"
#include "core/recipe.h"

#include <nvrtc.h>
#include <stdbool.h>

typedef struct jg_compiler {
    int major, minor;
    /* The architecture asked for, or the nearest one whose cubins run there. */
    char target[sizeof((jg_cubin_id){0}).arch];
    __typeof__(nvrtcVersion) *version;
    __typeof__(nvrtcGetErrorString) *error_string;
    __typeof__(nvrtcCreateProgram) *create_program;
    __typeof__(nvrtcDestroyProgram) *destroy_program;
    __typeof__(nvrtcCompileProgram) *compile_program;
    __typeof__(nvrtcGetProgramLogSize) *log_size;
    __typeof__(nvrtcGetProgramLog) *log;
    __typeof__(nvrtcGetCUBINSize) *cubin_size;
    __typeof__(nvrtcGetCUBIN) *cubin;
    nvrtcResult (*set_flow_callback)(nvrtcProgram, int (*)(void *, void *), void *); /* NULL in older versions */
} jg_compiler;

/* Opens the file that JITGEMM_NVRTC names, or else the one of jg_jit_list_places that suits best: first one whose
 * cubins a driver of this version loads, then one that knows `arch` itself, then the earliest. A version of 0 stands
 * for any driver. It stays open for the life of the process. Fails with NO_COMPILER, saying what was wrong with each
 * place. */
jitgemm_status jg_compiler_open(const char *arch, int driver_version, const jg_compiler **compiler, jg_error *error);

static inline bool jg_compiler_is_at_least(const jg_compiler *compiler, int major, int minor) {
    return compiler->major > major || (compiler->major == major && compiler->minor >= minor);
}
