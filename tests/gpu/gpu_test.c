/* Finding a stream's context, and loading. */
#include "gpu/tensor_map.h"
#include "support/suite.h"

#include <string.h>

static jg_gpu *gpu;
static jg_stream stream;
static jg_error error;

static void enter(void) {
    open_device_or_skip();
    MUST(jg_gpu_open(&gpu, &error));
    MUST(jg_gpu_enter(gpu, device.stream, 0, &stream, &error));
}

static void leave(void) {
    jg_gpu_close(gpu);
    device_close();
}

TestSuite(gpu, .init = enter, .fini = leave);

Test(gpu, streams_of_one_context_share_its_state) {
    jg_stream legacy;
    cr_assert_eq(jg_gpu_enter(gpu, NULL, 0, &legacy, &error), JITGEMM_OK);
    cr_expect_eq(legacy.context, stream.context);
    cr_expect_not(legacy.pushed || legacy.capturing);
    cr_expect_gt(jg_context_device(legacy.context)->sm_count, 0);
}

Test(gpu, host_memory_names_no_context) {
    jg_stream legacy;
    MUST(jg_driver.cuCtxSetCurrent(NULL));
    cr_expect_eq(jg_gpu_enter(gpu, NULL, (uintptr_t)&legacy, &legacy, &error), JITGEMM_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "d.data"), "%s", error.message);
    MUST(jg_driver.cuCtxSetCurrent(device.context));
}

Test(gpu, the_legacy_stream_is_refused_beside_a_blocking_capture) {
    CUstream blocking = NULL;
    jg_stream legacy;
    MUST(jg_driver.cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    capture_begin(blocking);
    cr_expect_eq(jg_gpu_enter(gpu, NULL, 0, &legacy, &error), JITGEMM_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "legacy stream"), "%s", error.message);
    MUST(jg_driver.cuGraphExecDestroy(capture_end(blocking)));
    MUST(jg_driver.cuStreamDestroy(blocking));
}

Test(gpu, a_stream_whose_capture_has_failed_is_refused) {
    jg_stream broken;
    CUgraph graph = NULL;
    capture_begin(device.stream);
    cr_expect_neq(jg_driver.cuStreamSynchronize(device.stream), CUDA_SUCCESS);
    cr_expect_eq(jg_gpu_enter(gpu, device.stream, 0, &broken, &error), JITGEMM_INVALID_ARGUMENT, "%s", error.message);
    cr_expect_eq(device.cuStreamEndCapture(device.stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

Test(gpu, an_image_that_is_no_cubin_is_unsupported) {
    char image[256] = "not a cubin";
    const jg_cubin cubin = {.id.recipe = jg_recipe_start("fill"), .image = image, .image_bytes = sizeof image};
    jg_kernel *kernel = NULL;
    cr_expect_eq(jg_kernel_load(stream.context, &cubin, &kernel, &error), JITGEMM_UNSUPPORTED, "%s", error.message);
    cr_expect_null(kernel);
}

Test(gpu, too_much_memory_is_out_of_memory) {
    uint64_t address = 0;
    cr_expect_eq(jg_memory_allocate((int64_t)1 << 42, &address, &error), JITGEMM_OUT_OF_MEMORY);
    cr_expect(strstr(error.message, "4398046511104 bytes"), "%s", error.message);
}

Test(gpu, a_green_context_is_a_gpu_of_its_own) {
    jg_stream green;
    const int sm_count = device.simulated ? 2 : 16;
    CUstream handle = green_stream_create(sm_count);
    cr_assert_eq(jg_gpu_enter(gpu, handle, 0, &green, &error), JITGEMM_OK, "%s", error.message);
    jg_gpu_leave(&green);
    const jg_device *part = jg_context_device(green.context);
    cr_expect_eq(part->sm_count, sm_count);
    cr_expect_eq(part->resident_clusters[2], sm_count / 2);
    cr_expect_str_neq(part->name, device.facts.name);
}

Test(gpu, a_tensor_map_is_remembered_only_for_the_same_request) {
    if (device.facts.sm < 90) cr_skip_test("this GPU has no TMA");
    jg_tensor_map_request first = {
        .element_bytes = 2, .extents = {64, 64, 1}, .stride_bytes = {128, 8192}, .box = {64, 8}, .swizzle_bytes = 128};
    MUST(jg_memory_allocate(JG_MIB, &first.address, &error));
    jg_tensor_map_request wider = first, illegal = first;
    wider.stride_bytes[0] = 256;
    illegal.stride_bytes[0] = 130;
    const jg_tensor_map_request *const requests[] = {&first, &first, &wider, &illegal, &illegal, &first};
    alignas(128) unsigned char maps[JG_COUNT(requests)][sizeof(CUtensorMap)];
    for (int index = 0; index < JG_COUNT(requests); ++index)
        cr_expect_eq(jg_tensor_map_encode(stream.context, requests[index], maps[index]) == CUDA_SUCCESS,
                     requests[index] != &illegal, "request %d", index);
    cr_expect_arr_eq(maps[1], maps[0], sizeof maps[0]);
    cr_expect_arr_neq(maps[2], maps[0], sizeof maps[0]);
    cr_expect_arr_eq(maps[5], maps[0], sizeof maps[0]);
    jg_memory_free(first.address);
}
