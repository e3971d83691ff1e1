/* Where ready kernels can run. */
#pragma once

#include "support/suite.h"

static inline void open_hopper_or_skip(void) {
    open_device_or_skip();
    if (!device.simulated && !HAS_REAL_CUBINS) cr_skip_test("JITGEMM_READY_KERNELS is off");
    if (device.facts.sm != 90) cr_skip_test("kernels are ready only for Hopper");
}
