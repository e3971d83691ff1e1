#include "jit/compiler.h"
#include "jit/places.h"
#include "scratch/scratch.h"

#include <argz.h>
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

TestSuite(places, .init = scratch_create, .fini = scratch_remove);

/* Puts a small library there, which is not NVRTC. */
static const char *plant(const char *name) {
    const char *path = scratch_path(name);
    setenv("PLANTED", path, 1);
    setenv("LIBRARY", SMALL_LIBRARY, 1);
    cr_assert_eq(system("install -D \"$LIBRARY\" \"$PLANTED\""), 0);
    return path;
}

static void load(const char *path) {
    cr_assert_not_null(dlopen(path, RTLD_LAZY | RTLD_LOCAL), "%s", dlerror());
}

static void assert_places_start_with(const char *const *expected, int count) {
    const jg_places places = jg_jit_list_places();
    const char *place = NULL;
    for (int index = 0; index < count; ++index) {
        place = argz_next(places.names, places.bytes, place);
        cr_assert_str_eq(place, expected[index]);
    }
    free(places.names);
}

Test(places, what_the_process_has_loaded_comes_first) {
    const char *bundled = plant("other.libs/libnvrtc-1a2b3c4d.so.12");
    const char *with_torch = plant("one/nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
    const char *with_cublas = plant("two/nvidia/cu13/lib/libnvrtc.so.13");
    const char *active = plant("venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13");
    setenv("VIRTUAL_ENV", scratch_path("venv"), 1);
    load(plant("one/torch/lib/libc10.so"));
    load(plant("one/torch/lib/libtorch.so"));
    load(plant("two/nvidia/cu13/lib/libcublas.so.13"));
    load(plant("other.libs/libnvrtc-builtins.so.12.4"));
    load(bundled);
    const char *expected[] = {bundled,
                              with_torch,
                              with_cublas,
                              "libnvrtc.so.13",
                              "libnvrtc.so.12",
                              "/usr/local/cuda/lib64/libnvrtc.so.13",
                              "/usr/local/cuda/lib64/libnvrtc.so.12",
                              active};
    assert_places_start_with(expected, 8);

    /* Those that are not NVRTC are passed over. */
    const jg_compiler *compiler;
    jg_error error;
    unsetenv("JITGEMM_NVRTC");
    cr_assert_eq(jg_compiler_open("sm_90a", 0, &compiler, &error), JITGEMM_OK, "%s", error.message);
}

static const jg_compiler *open_for(const char *arch, int driver_version) {
    const jg_compiler *compiler = NULL;
    jg_error error;
    unsetenv("JITGEMM_NVRTC");
    cr_assert_eq(jg_compiler_open(arch, driver_version, &compiler, &error), JITGEMM_OK, "%s", error.message);
    return compiler;
}

static void load_oldest(void) {
    const char *oldest = getenv("JITGEMM_OLDEST_NVRTC");
    if (!oldest) cr_skip_test("JITGEMM_OLDEST_NVRTC is not set");
    load(oldest);
}

Test(places, a_loaded_nvrtc_is_used_though_a_newer_is_installed_unless_it_lacks_the_gpu) {
    load_oldest();
    const jg_compiler *compiler = open_for("sm_90a", 13000);
    cr_assert(compiler->major == 12 && compiler->minor == 4);
    cr_assert_str_eq(compiler->target, "sm_90a");
    cr_assert(jg_compiler_is_at_least(open_for("sm_120", 13000), 12, 8));
}

Test(places, an_nvrtc_that_is_too_new_for_the_driver_is_the_last_resort) {
    if (open_for("sm_90a", 12040)->major < 13) cr_skip_test("no NVRTC 13 comes first here");
    load_oldest();
    cr_assert_eq(open_for("sm_90a", 12080)->major, 12);
    cr_assert_eq(open_for("sm_90a", 13000)->major, 13);
}

Test(places, an_unknown_gpu_gets_the_nearest_target_that_it_can_run) {
    load_oldest();
    setenv("JITGEMM_NVRTC", getenv("JITGEMM_OLDEST_NVRTC"), 1);
    const jg_compiler *compiler = NULL;
    jg_error error;
    cr_assert_eq(jg_compiler_open("sm_88", 0, &compiler, &error), JITGEMM_OK, "%s", error.message);
    cr_assert_str_eq(compiler->target, "sm_87");
    cr_assert_eq(jg_compiler_open("sm_100", 0, &compiler, &error), JITGEMM_NO_COMPILER);
    assert_contains(error.message, "is version 12.4, which knows no sm_100");
}
