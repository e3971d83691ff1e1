/* Suites that run ready kernels, each test with an empty database. */
#pragma once

#include "serve/serve.h"
#include "support/suite.h"
#include "tune/expect.h"

static inline void open_with_ready_kernels(void) {
    open_device_or_skip();
    if (!device.simulated && !HAS_REAL_CUBINS) cr_skip_test("JITGEMM_READY_KERNELS is off");
    if (device.facts.sm != 90) cr_skip_test("kernels are ready only for Hopper");
    stand_in = jg_stand_in_find();
    fixture_set_defaults();
}

#define READY_SUITE(name) TestSuite(name, .init = open_with_ready_kernels, .fini = device_close)
