#include "preload/cublas.h"

#include <argz.h>
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 127 };

typedef struct site {
    const void *return_address;
    jg_cublas cublas;
    struct site *next;
} site;

static _Atomic(site *) sites[BUCKETS];

_Thread_local int jg_preload_forwarding_depth;

/* The file that holds this address, or NULL. The main program's name is empty. */
static const struct link_map *file_at(const void *address) {
    Dl_info symbol;
    void *file = NULL;
    return address && dladdr1(address, &symbol, &file, RTLD_DL_LINKMAP) ? file : NULL;
}

static bool is_cublas(const char *path) {
    return strncmp(basename(path), "libcublas", strlen("libcublas")) == 0;
}

static void *open_loaded(const char *path) {
    return dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
}

/* Looks in a file that is loaded already, and in those that it needs. */
static void *find_in(const char *path, const char *name) {
    void *file = open_loaded(path);
    if (!file) return NULL;
    void *function = dlsym(file, name);
    dlclose(file);
    return file_at(function) == file_at(sites) ? NULL : function;
}

/* After a tail call, the return address says nothing of the caller. Any cuBLAS must do then. */
static void *find_function(const struct link_map *caller, const char *name) {
    static const char *const usual[] = {"libcublas.so.13",
                                        "libcublasLt.so.13",
                                        "libcublas.so.12",
                                        "libcublasLt.so.12",
                                        "libcublas.so.11",
                                        "libcublasLt.so.11",
                                        NULL};
    void *function = caller ? find_in(caller->l_name, name) : NULL;
    if (!function) function = dlsym(RTLD_NEXT, name);
    for (const char *const *soname = usual; *soname && !function; ++soname) function = find_in(*soname, name);
    return function;
}

typedef struct paths {
    char *names; /* an argz vector */
    size_t bytes;
} paths;

static int list_if_cublas(struct dl_phdr_info *file, size_t bytes, void *closure) {
    (void)bytes;
    paths *list = closure;
    return is_cublas(file->dlpi_name) ? argz_add(&list->names, &list->bytes, file->dlpi_name) : 0;
}

/* The function in the one cuBLAS that is loaded. NULL if there are several, since a handle suits only its own. */
static void *find_only_real_function(const char *name) {
    paths list = {0};
    bool is_unique = dl_iterate_phdr(list_if_cublas, &list) == 0;
    void *only = NULL;
    for (const char *path = NULL; (path = argz_next(list.names, list.bytes, path));) {
        void *function = find_in(path, name);
        if (function && only && function != only) is_unique = false;
        if (function) only = function;
    }
    free(list.names);
    return is_unique ? only : NULL;
}

static bool find_getters(void *library, jg_cublas *cublas) {
    if (strncmp(cublas->name, "cublasLt", strlen("cublasLt")) != 0)
        return (cublas->get_stream = dlsym(library, "cublasGetStream_v2")) &&
               (cublas->get_pointer_mode = dlsym(library, "cublasGetPointerMode_v2")) &&
               (cublas->get_math_mode = dlsym(library, "cublasGetMathMode")) &&
               (cublas->get_sm_count_target = dlsym(library, "cublasGetSmCountTarget"));
    cublas->get_algorithm_attribute = dlsym(library, "cublasLtMatmulAlgoConfigGetAttribute");
    cublas->get_preference_attribute = dlsym(library, "cublasLtMatmulPreferenceGetAttribute");
    return (cublas->get_matmul_attribute = dlsym(library, "cublasLtMatmulDescGetAttribute")) &&
           (cublas->get_layout_attribute = dlsym(library, "cublasLtMatrixLayoutGetAttribute"));
}

/* Takes the version and the getters from the file that holds `function`, or from those that it needs. */
static bool identify(const void *function, jg_cublas *cublas) {
    const struct link_map *owner = file_at(function);
    void *library = owner ? open_loaded(owner->l_name) : NULL; /* never closed, so that its functions stay */
    size_t (*get_version)(void) = library ? dlsym(library, "cublasLtGetVersion") : NULL;
    if (get_version && find_getters(library, cublas)) cublas->version = get_version();
    return cublas->version != 0;
}

static bool describe(const char *name, const void *return_address, jg_cublas *cublas) {
    const struct link_map *caller = file_at(return_address);
    void *function = find_function(caller, name);
    const struct link_map *owner = file_at(function);
    if (!owner) return false;
    void *behind_stub = is_cublas(owner->l_name) ? NULL : find_only_real_function(name);
    *cublas = (jg_cublas){
        .name = name,
        .function = function,
        .real_function = behind_stub ? behind_stub : function,
        .is_own_caller = caller && is_cublas(caller->l_name),
    };
    if (!identify(function, cublas)) (void)identify(behind_stub, cublas);
    return true;
}

const jg_cublas *jg_preload_find_cublas(const char *name, const void *return_address) {
    _Atomic(site *) *bucket = &sites[(uintptr_t)return_address % BUCKETS];
    for (const site *known = *bucket; known; known = known->next)
        if (known->return_address == return_address && known->cublas.name == name) return &known->cublas;

    /* Threads that race add a site twice, which does no harm. */
    site *added = calloc(1, sizeof *added);
    if (!added || !describe(name, return_address, &added->cublas)) {
        free(added);
        return NULL;
    }
    added->return_address = return_address;
    while (!atomic_compare_exchange_weak(bucket, &added->next, added)) {
    }
    return &added->cublas;
}
