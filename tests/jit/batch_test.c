/* Batches of the library's own kernels, and the sources that they are built from. */
#include "jit/jit.h"
#include "jit/sources.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static jg_error error;

static jg_cubin_id identify(const char *name, const char *arch) {
    const jg_recipe recipe = jg_recipe_start(name);
    return jg_jit_identify(&recipe, arch);
}

static bool includes(const char *name, const char *path) {
    const jg_recipe recipe = jg_recipe_start(name);
    jg_sources sources;
    jg_sources_of(&recipe, &sources);
    int count = 0;
    for (int index = 0; index < sources.count; ++index) count += strcmp(sources.paths[index], path) == 0;
    cr_assert_leq(count, 1, "%s is listed twice", path);
    return count;
}

Test(sources, a_kernel_depends_on_just_what_it_includes) {
    cr_assert(includes("hopper", "hopper.cu") && includes("hopper", "ptx/wgmma_registers.cuh"));
    cr_assert(includes("fill", "ptx/thread.cuh"));
    cr_assert(!includes("fill", "hopper.cu") && !includes("fill", "ptx/wgmma_registers.cuh"));
}

Test(sources, the_hash_follows_the_file_and_not_the_defines_or_the_target) {
    jg_recipe recipe = jg_recipe_start("fill");
    jg_recipe_define(&recipe, "unused", 1);
    const jg_cubin_id fill = jg_jit_identify(&recipe, "sm_90a");
    const jg_cubin_id other_fill = identify("fill", "sm_80");
    const jg_cubin_id check = identify("check", "sm_90a");
    cr_assert_eq(strspn(fill.source_hash, "0123456789abcdef"), 32);
    cr_assert_str_eq(fill.source_hash, other_fill.source_hash);
    cr_assert_str_neq(fill.source_hash, check.source_hash);
}

Test(batch, each_compile_ends_once_whether_or_not_it_fails) {
    const jg_cubin_id ids[] = {identify("fill", "sm_80"), identify("absent", "sm_80"), identify("fill", "sm_90a"),
                               identify("hopper", "sm_80"), identify("fill", "sm_89")};
    jg_jit_batch *batch = NULL;
    cr_assert_eq(jg_jit_start((jg_jit_limits){0}, ids, JG_COUNT(ids), &batch, &error), JITGEMM_OK, "%s", error.message);
    bool has_ended[JG_COUNT(ids)] = {0};
    for (int taken = 0; taken < JG_COUNT(ids); ++taken) {
        int index = -1;
        jg_cubin cubin = {0};
        const jitgemm_status status = jg_jit_next(batch, &index, &cubin, &error);
        cr_assert(index >= 0 && index < JG_COUNT(ids) && !has_ended[index]);
        has_ended[index] = true;
        cr_assert_eq(status, index % 2 ? JITGEMM_NO_COMPILER : JITGEMM_OK, "%s", error.message);
        if (status == JITGEMM_OK) cr_assert_arr_eq(&cubin.id, &ids[index], sizeof cubin.id);
        if (status != JITGEMM_OK) cr_assert_not_null(strstr(error.message, ids[index].recipe.text));
        free(cubin.image);
    }
    jg_jit_finish(batch);
}

Test(batch, finishing_abandons_the_rest) {
    static jg_cubin_id ids[20000]; /* which would take far longer than this test may */
    for (int index = 0; index < JG_COUNT(ids); ++index) ids[index] = identify("fill", "sm_80");
    jg_jit_batch *batch = NULL;
    cr_assert_eq(jg_jit_start((jg_jit_limits){0}, ids, JG_COUNT(ids), &batch, &error), JITGEMM_OK, "%s", error.message);
    int index = 0;
    jg_cubin cubin;
    cr_assert_eq(jg_jit_next(batch, &index, &cubin, &error), JITGEMM_OK, "%s", error.message);
    free(cubin.image);
    const double start_ms = jg_now_ms();
    jg_jit_finish(batch);
    cr_assert_lt(jg_now_ms() - start_ms, 20000);
}

Test(batch, only_compiling_needs_the_compiler) {
    setenv("JITGEMM_NVRTC", "/no/such/libnvrtc.so", 1);
    const jg_cubin_id id = identify("fill", "sm_80");
    jg_jit_batch *batch = NULL;
    cr_assert_eq(jg_jit_start((jg_jit_limits){0}, &id, 1, &batch, &error), JITGEMM_NO_COMPILER);
    cr_assert_eq(jg_jit_start((jg_jit_limits){0}, &id, 0, &batch, &error), JITGEMM_OK);
    jg_jit_finish(batch);
}
