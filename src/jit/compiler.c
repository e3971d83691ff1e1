#include "jit/compiler.h"

#include "jit/places.h"

#include <argz.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 12, OLDEST_MINOR = 4 };

static bool find_functions(void *library, jg_compiler *compiler) {
    compiler->set_flow_callback = dlsym(library, "nvrtcSetFlowCallback");
    return (compiler->version = dlsym(library, "nvrtcVersion")) &&
           (compiler->error_string = dlsym(library, "nvrtcGetErrorString")) &&
           (compiler->create_program = dlsym(library, "nvrtcCreateProgram")) &&
           (compiler->destroy_program = dlsym(library, "nvrtcDestroyProgram")) &&
           (compiler->compile_program = dlsym(library, "nvrtcCompileProgram")) &&
           (compiler->log_size = dlsym(library, "nvrtcGetProgramLogSize")) &&
           (compiler->log = dlsym(library, "nvrtcGetProgramLog")) &&
           (compiler->cubin_size = dlsym(library, "nvrtcGetCUBINSize")) &&
           (compiler->cubin = dlsym(library, "nvrtcGetCUBIN"));
}

/* NVRTC opens its builtins by their bare name at the first compile. Outside the loader's path that only works if they
 * are open already. Where they are not beside it, the first compile says so. */
static void open_builtins(void *library, const jg_compiler *compiler) {
    const struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return;
    const int folder_length = (int)(basename(map->l_name) - map->l_name);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d", folder_length, map->l_name, compiler->major,
             compiler->minor);
    (void)dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

static bool open_file(const char *path, jg_compiler *compiler, jg_error *reason) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        jg_error_format(reason, "%s", dlerror());
        return false;
    }
    if (!find_functions(library, compiler) || compiler->version(&compiler->major, &compiler->minor) != NVRTC_SUCCESS) {
        jg_error_format(reason, "%s is not NVRTC", path);
    } else if (!jg_compiler_is_at_least(compiler, OLDEST_MAJOR, OLDEST_MINOR)) {
        jg_error_format(reason, "%s is version %d.%d", path, compiler->major, compiler->minor);
    } else {
        open_builtins(library, compiler);
        return true;
    }
    dlclose(library);
    return false;
}

static jitgemm_status search(jg_compiler *compiler, jg_error *error) {
    jg_error reason;
    const char *named = secure_getenv("JITGEMM_NVRTC");
    if (named && *named) {
        if (open_file(named, compiler, &reason)) return JITGEMM_OK;
        return JG_FAIL(error, JITGEMM_NO_COMPILER, "JITGEMM_NVRTC must name the library of NVRTC %d.%d or later: %s",
                       OLDEST_MAJOR, OLDEST_MINOR, reason.message);
    }

    jg_error message;
    jg_error_format(&message,
                    "compiling a kernel needs NVRTC %d.%d or later: install it, or set JITGEMM_NVRTC to its path",
                    OLDEST_MAJOR, OLDEST_MINOR);
    jg_places places = jg_jit_list_places();
    const char *place = NULL;
    while ((place = argz_next(places.names, places.bytes, place)) && !open_file(place, compiler, &reason)) {
        const size_t length = strlen(message.message);
        snprintf(message.message + length, sizeof message.message - length, "\n  %s", reason.message);
    }
    const bool is_open = place != NULL;
    free(places.names);
    if (is_open) return JITGEMM_OK;
    *error = message;
    return JITGEMM_NO_COMPILER;
}

jitgemm_status jg_compiler_open(const jg_compiler **compiler, jg_error *error) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static jg_compiler opened;
    static bool is_open;

    pthread_mutex_lock(&mutex);
    const jitgemm_status status = is_open ? JITGEMM_OK : search(&opened, error);
    is_open = status == JITGEMM_OK;
    pthread_mutex_unlock(&mutex);
    *compiler = &opened;
    return status;
}
