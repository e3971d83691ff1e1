/* The benchmark's calls through the preload library, on the simulator. The mock cuBLAS fails any that is passed on. */
#include "bench/preloaded.h"
#include "mock_cublas.h"
#include "scratch/scratch.h"
#include "shapes/shapes.h"
#include "tune/tools.h"
#include "verify/contents.h"

#include <stdlib.h>

enum { WORKSPACE_BYTES = 1 << 20 };

static preloaded door;
static uint64_t workspace;

static void open_door(void) {
    setenv("JITGEMM_TUNE", "never", 1);
    setenv("JITGEMM_DB", ":memory:", 1);
    open_runtime_with(JITGEMM_TUNE_NEVER);
    static struct cublasContext handle;
    const lt_library real = {.handle = (cublasLtHandle_t)&handle};
    MUST(jg_memory_allocate(WORKSPACE_BYTES, &workspace, &error));
    MUST(preloaded_open(&door, "./libjitgemm_cublas.so", &real, workspace, WORKSPACE_BYTES, &stream, &error));
}

static void close_door(void) {
    preloaded_close(&door);
    jg_memory_free(workspace);
    close_runtime();
}

TestSuite(bench, .init = open_door, .fini = close_door);

#define HEADER "m,n,k,batch,layout,type,bias,activation,addend,scale_a,scale_b,pointers,gated,grouped,epilogue\n"

static jg_shapes shapes_of(const char *list) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    jg_shapes shapes = {.logger = &logger};
    scratch_create();
    MUST(jg_shapes_read(&shapes, scratch_write_text("list.csv", list), NULL, &error));
    scratch_remove();
    return shapes;
}

static void expect_right_result(const jg_key *key) {
    jg_rotation operands = jg_rotation_lay_out(key, 1, 1);
    MUST(jg_memory_allocate(operands.bytes, &operands.memory, &error));
    MUST(race_fill(&operands, jg_runtime_kernels(runtime), &stream, &error));
    contender entry;
    cr_assert(preloaded_enter(&door, &operands, &stream, &entry), "%s", jg_key_describe(key).text);
    jg_check check = jg_rotation_check(&operands, jg_runtime_kernels(runtime), &stream);
    jg_verdict verdict;
    MUST(jg_check_poison(&check, &error));
    MUST(jg_check_expect(&check, &error));
    cr_assert_eq(entry.queue(&entry, 0, &error), JITGEMM_OK, "%s is passed on", jg_key_describe(key).text);
    MUST(jg_check_compare(&check, &verdict, &error));
    cr_expect(verdict.passed, "%s: %s", jg_key_describe(key).text, verdict.reason);
    jg_memory_free(operands.memory);
}

Test(bench, each_kind_of_call_is_served_with_the_product_of_its_key) {
    jg_shapes shapes = shapes_of(HEADER "24,40,32,3,crr,tf32\n"
                                        "8,8,16,5,rcc,cf64,,,,,,1\n"
                                        "24,40,32,1,rcr,bf16,column,relu,1\n"
                                        "132,128,512,1,rcr,e4m3,,,,1x128,128x128\n");
    cr_assert_eq(shapes.count, 4);
    for (int index = 0; index < shapes.count; ++index) expect_right_result(&shapes.items[index].key);
    jg_shapes_free(&shapes);
}

Test(bench, what_cublas_cannot_say_has_no_contender) {
    jg_shapes shapes = shapes_of(HEADER "16,64,128,1,rcr,bf16xi4\n"
                                        "16,64,128,1,rcr,b1\n"
                                        "16,64,128,1,rcr,bf16,,silu\n"
                                        "16,64,128,2,rcr,f32,,,1,,,1\n"
                                        "16,64,128,1,rcr,bf16,,,,,,,1\n"
                                        "16,64,128,4,rcr,bf16,,,,,,,,1\n"
                                        "16,64,128,1,rcr,bf16,,,,,,,,,tanh(acc)\n");
    cr_assert_eq(shapes.count, 7);
    for (const jg_shape *shape = shapes.items; shape < shapes.items + shapes.count; ++shape) {
        const jg_rotation operands = jg_rotation_lay_out(&shape->key, 1, 1);
        cr_expect(!preloaded_enter(&door, &operands, &stream, &(contender){0}), "%s",
                  jg_key_describe(&shape->key).text);
    }
    jg_shapes_free(&shapes);
}
