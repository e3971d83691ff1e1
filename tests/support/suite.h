/* Criterion suites whose tests need a GPU or the simulator, and are skipped with neither. */
#pragma once

#include "support/device.h"

#include <criterion/criterion.h>

static inline void open_device_or_skip(void) {
    const char *absence = device_open();
    if (absence) cr_skip_test("%s", absence);
}

#define DEVICE_SUITE(name) TestSuite(name, .init = open_device_or_skip, .fini = device_close)
