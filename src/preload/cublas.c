#include "preload/cublas.h"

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

/* The file that holds this address, or NULL. The main program's name is empty. */
static const struct link_map *file_at(const void *address) {
    Dl_info symbol;
    void *file = NULL;
    return address && dladdr1(address, &symbol, &file, RTLD_DL_LINKMAP) ? file : NULL;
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

static bool find_getters(void *library, jg_cublas *cublas) {
    if (strncmp(cublas->name, "cublasLt", strlen("cublasLt")) == 0)
        return (cublas->get_matmul_attribute = dlsym(library, "cublasLtMatmulDescGetAttribute")) &&
               (cublas->get_layout_attribute = dlsym(library, "cublasLtMatrixLayoutGetAttribute"));
    return (cublas->get_stream = dlsym(library, "cublasGetStream_v2")) &&
           (cublas->get_pointer_mode = dlsym(library, "cublasGetPointerMode_v2")) &&
           (cublas->get_math_mode = dlsym(library, "cublasGetMathMode")) &&
           (cublas->get_sm_count_target = dlsym(library, "cublasGetSmCountTarget"));
}

static bool describe(const char *name, const void *return_address, jg_cublas *cublas) {
    const struct link_map *caller = file_at(return_address);
    *cublas = (jg_cublas){
        .name = name,
        .function = find_function(caller, name),
        .is_own_caller = caller && strncmp(basename(caller->l_name), "libcublas", strlen("libcublas")) == 0,
    };
    const struct link_map *owner = file_at(cublas->function);
    if (!owner) return false;
    void *library = open_loaded(owner->l_name); /* never closed, so that its functions stay */
    size_t (*get_version)(void) = library ? dlsym(library, "cublasLtGetVersion") : NULL;
    if (get_version && find_getters(library, cublas)) cublas->version = get_version();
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
