/* Suites that run ready kernels, each test with an empty database. */
#pragma once

#include "serve/serve.h"
#include "skip.h"
#include "tune/expect.h"

static inline void open_with_ready_kernels(void) {
    open_hopper_or_skip();
    stand_in = jg_stand_in_find();
    fixture_set_defaults();
}

#define READY_SUITE(name) TestSuite(name, .init = open_with_ready_kernels, .fini = device_close)
