#include "jit/places.h"

#include "core/base.h"

#include <argz.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A place for which there is no memory is left out. */
static void add(jg_places *places, const char *name) {
    for (const char *known = NULL; (known = argz_next(places->names, places->bytes, known));)
        if (strcmp(known, name) == 0) return;
    (void)argz_add(&places->names, &places->bytes, name);
}

/* NVIDIA's wheels of CUDA 13 and 12, in the folders of packages that `prefix` and `rest` match. */
static void add_wheels(jg_places *places, const char *prefix, int prefix_length, const char *rest) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%.*s%s/nvidia/{cu13,cuda_nvrtc}/lib/libnvrtc.so.1[23]", prefix_length, prefix,
             rest);
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0) return;
    for (size_t index = 0; index < found.gl_pathc; ++index) add(places, found.gl_pathv[index]);
    globfree(&found);
}

/* Wheels that bundle it put a hash in its name. */
static int add_if_nvrtc(struct dl_phdr_info *file, size_t bytes, void *places) {
    (void)bytes;
    const char *name = basename(file->dlpi_name);
    if (fnmatch("libnvrtc[.-]*", name, 0) == 0 && !strstr(name, "builtins")) add(places, file->dlpi_name);
    return 0;
}

static int add_wheels_beside(struct dl_phdr_info *file, size_t bytes, void *places) {
    (void)bytes;
    const char *path = file->dlpi_name, *package = strstr(path, "/torch/lib/");
    if (!package) package = strstr(path, "/nvidia/cu");
    if (package) add_wheels(places, path, (int)(package - path), "");
    return 0;
}

jg_places jg_jit_list_places(void) {
    static const char *const usual[] = {"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so.13",
                                        "/usr/local/cuda/lib64/libnvrtc.so.12"};
    const struct {
        const char *prefix, *packages;
    } environments[] = {
        {secure_getenv("VIRTUAL_ENV"), "/lib/python3*/site-packages"},
        {secure_getenv("CONDA_PREFIX"), "/lib/python3*/site-packages"},
        {secure_getenv("HOME"), "/.local/lib/python3*/site-packages"},
        {"/usr/local", "/lib/python3*/*-packages"},
    };

    jg_places places = {0};
    dl_iterate_phdr(add_if_nvrtc, &places);
    dl_iterate_phdr(add_wheels_beside, &places);
    for (int index = 0; index < JG_COUNT(usual); ++index) add(&places, usual[index]);
    for (int index = 0; index < JG_COUNT(environments); ++index)
        if (environments[index].prefix)
            add_wheels(&places, environments[index].prefix, PATH_MAX, environments[index].packages);
    return places;
}
