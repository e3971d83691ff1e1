/* Finding a stream's context, loading and timing. */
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
    cr_expect_eq(jg_driver.cuStreamEndCapture(device.stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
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

static jitgemm_status queue_fill(void *address, const jg_stream *target, jg_error *failure) {
    return address ? jg_memory_set(target, *(uint64_t *)address, 42, 1, failure)
                   : JG_FAIL(failure, JITGEMM_UNSUPPORTED, "nothing to fill");
}

Test(gpu, a_recording_runs_only_when_replayed) {
    uint64_t address = 0;
    uint8_t byte = 1;
    jg_recording *recording = NULL;
    MUST(jg_memory_allocate(1, &address, &error));
    MUST(jg_memory_set(&stream, address, 0, 1, &error));
    cr_assert_eq(jg_recording_create(&stream, queue_fill, &address, &recording, &error), JITGEMM_OK);
    MUST(jg_memory_read(&stream, address, &byte, 1, &error));
    cr_expect_eq(byte, 0);

    double times_us[] = {-1, -1};
    cr_assert_eq(jg_recordings_time(&stream, (jg_recording *[]){recording, recording}, 2, times_us, &error),
                 JITGEMM_OK);
    MUST(jg_memory_read(&stream, address, &byte, 1, &error));
    cr_expect_eq(byte, 42);
    cr_expect(times_us[0] >= 0 && times_us[1] >= 0);
    jg_recording_destroy(recording);
    jg_memory_free(address);
}

Test(gpu, a_failed_recording_ends_its_capture) {
    jg_recording *recording = NULL;
    cr_expect_eq(jg_recording_create(&stream, queue_fill, NULL, &recording, &error), JITGEMM_UNSUPPORTED);
    cr_expect_str_eq(error.message, "nothing to fill");
    cr_expect_eq(jg_stream_wait(&stream, &error), JITGEMM_OK);
}
