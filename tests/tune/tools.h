/* For tests of the tuner's tools: a runtime whose kernels they use, and the device's stream as they take it. */
#pragma once

#include "runtime/runtime.h"
#include "support/suite.h"

static jitgemm_runtime *runtime;
static jg_stream stream;
static jg_error error;

static inline void open_runtime_with(jitgemm_tune tune) {
    open_device_or_skip();
    const jitgemm_options options = {sizeof options, .db = ":memory:", .effort = JITGEMM_EFFORT_QUICK, .tune = tune};
    MUST(jitgemm_open(&options, &runtime));
    MUST(jg_gpu_enter(jg_runtime_gpu(runtime), device.stream, 0, &stream, &error));
}

static inline void close_runtime(void) {
    jitgemm_close(runtime);
    device_close();
}
