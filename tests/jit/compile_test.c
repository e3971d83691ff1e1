/* One compile of small sources, and finding the compiler. Criterion gives each test a process of its own. */
#include "jit/compile.h"
#include "jit/jit.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static jg_cubin cubin;
static jg_error error;
static bool cancelled;
static int questions;

static void free_cubin(void) {
    free(cubin.image);
    cubin.image = NULL;
}

TestSuite(compile, .fini = free_cubin);

static int should_stop(void *closure, void *reserved) {
    (void)closure, (void)reserved;
    return cancelled && ++questions > 1; /* not before the compiler has started */
}

static jitgemm_status compile(const char *arch, const char *text) {
    const jg_compiler *compiler = NULL;
    JG_TRY(jg_compiler_open(arch, 0, &compiler, &error));
    jg_recipe recipe = jg_recipe_start("probe");
    jg_recipe_define(&recipe, "width", 64);
    jg_recipe_define(&recipe, "offset", -3);
    const jg_cubin_id id = jg_jit_identify(&recipe, arch);
    const jg_sources sources = {
        2, {"probe.cu", "parts/once.cuh"}, {text, "#pragma once\nstruct defined_once { int value; };\n"}};
    free_cubin();
    return jg_compile(compiler, &id, &sources, should_stop, NULL, &cubin, &error);
}

static const char plain_kernel[] = "#include <parts/once.cuh>\n"
                                   "#include <parts/once.cuh>\n"
                                   "static_assert(WIDTH == 64 && OFFSET == -3);\n"
                                   "int twice(int value) { return 2 * value; }\n"
                                   "extern \"C\" __global__ void jitgemm_probe(int *out) { *out = twice(*out); }\n";

static void check_plain_kernel(void) {
    cr_assert_eq(compile("sm_80", plain_kernel), JITGEMM_OK, "%s", error.message);
    cr_assert_arr_eq(cubin.image, "\177ELF", 4);
    const char recipe[] = JG_RECIPE_MARK "probe.cu WIDTH=64 OFFSET=-3";
    cr_assert_not_null(memmem(cubin.image, cubin.image_bytes, recipe, sizeof recipe));
    cr_assert(cubin.registers > 0 && cubin.registers <= 32, "%d", cubin.registers);
    cr_assert_eq(cubin.spill_bytes, 0);
    cr_assert_not(cubin.serialised);
}

/* Reading an accumulator between two wgmma forces the assembler to make the first one wait. */
static void check_serialised_kernel(void) {
    const char *text =
        "void multiply(float *sums, unsigned long long tile) {\n"
        "    asm volatile(\"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;\"\n"
        "                 : \"+f\"(sums[0]), \"+f\"(sums[1]), \"+f\"(sums[2]), \"+f\"(sums[3]) : \"l\"(tile));\n"
        "}\n"
        "extern \"C\" __global__ void jitgemm_probe(float *out, unsigned long long tile) {\n"
        "    float sums[4] = {};\n"
        "    asm volatile(\"wgmma.fence.sync.aligned;\");\n"
        "    multiply(sums, tile);\n"
        "    sums[0] *= out[1];\n"
        "    multiply(sums, tile);\n"
        "    asm volatile(\"wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\");\n"
        "    *out = sums[0] + sums[1] + sums[2] + sums[3];\n"
        "}\n";
    cr_assert_eq(compile("sm_90a", text), JITGEMM_OK, "%s", error.message);
    cr_assert(cubin.serialised);
}

Test(compile, a_cubin_carries_its_recipe_and_its_report) {
    check_plain_kernel();
}

Test(compile, serialised_wgmma_is_reported) {
    check_serialised_kernel();
}

Test(compile, an_array_in_local_memory_is_reported) {
    const char *text = "extern \"C\" __global__ void jitgemm_probe(int *out) {\n"
                       "    int values[WIDTH];\n"
                       "    for (int index = 0; index < WIDTH; ++index) values[out[index]] = index;\n"
                       "    *out = values[out[WIDTH]];\n"
                       "}\n";
    cr_assert_eq(compile("sm_80", text), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(cubin.spill_bytes, 256);
}

Test(compile, a_failure_names_the_recipe_and_the_line) {
    cr_assert_eq(compile("sm_80", "\nint broken() { return missing; }\n"), JITGEMM_NO_COMPILER);
    cr_assert(strstr(error.message, "probe.cu WIDTH=64") && strstr(error.message, "probe.cu(2): error"), "%s",
              error.message);
}

Test(compile, a_compile_can_be_cancelled) {
    const jg_compiler *compiler = NULL;
    cr_assert_eq(jg_compiler_open("sm_90a", 0, &compiler, &error), JITGEMM_OK, "%s", error.message);
    if (!compiler->set_flow_callback) cr_skip_test("this NVRTC cannot cancel");
    cancelled = true;
    cr_assert_eq(compile("sm_80", plain_kernel), JITGEMM_NOT_TUNED);
    cr_assert_null(cubin.image);
}

Test(compile, the_oldest_compiler_works_from_outside_the_loaders_path) {
    const char *oldest = getenv("JITGEMM_OLDEST_NVRTC");
    if (!oldest) cr_skip_test("JITGEMM_OLDEST_NVRTC is not set");
    setenv("JITGEMM_NVRTC", oldest, 1);
    check_plain_kernel();
    cr_assert_str_eq(cubin.compiler, "NVRTC 12.4");
    check_serialised_kernel();
}

Test(compile, only_the_named_compiler_is_tried) {
    setenv("JITGEMM_NVRTC", "/no/such/libnvrtc.so", 1);
    cr_assert_eq(compile("sm_80", plain_kernel), JITGEMM_NO_COMPILER);
    cr_assert_not_null(strstr(error.message, "/no/such/libnvrtc.so"), "%s", error.message);

    setenv("JITGEMM_NVRTC", "libm.so.6", 1);
    cr_assert_eq(compile("sm_80", plain_kernel), JITGEMM_NO_COMPILER);
    cr_assert_not_null(strstr(error.message, "libm.so.6 is not NVRTC"), "%s", error.message);
}
