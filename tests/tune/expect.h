/* What a call may be expected to have done. */
#pragma once

#include "fixture.h"

#include <criterion/criterion.h>

#define STAND_IN_SUITE(name) TestSuite(name, .init = fixture_open, .fini = device_close)

#define EXPECT_CALL(call, condition)                                                                                   \
    do {                                                                                                               \
        const call_cost cost = (call);                                                                                 \
        cr_assert_eq(cost.status, JITGEMM_OK, "%s", jitgemm_last_error());                                             \
        cr_assert(cost.right);                                                                                         \
        cr_expect(condition, "not %s: %d compiles, %d timings", #condition, (int)cost.compiles, (int)cost.timings);    \
    } while (0)

#define EXPECT_RIGHT(call) EXPECT_CALL(call, true)
#define EXPECT_TUNED(call) EXPECT_CALL(call, cost.timings > 0)
#define EXPECT_UNTIMED(call) EXPECT_CALL(call, cost.timings == 0)
#define EXPECT_HIT(call) EXPECT_CALL(call, cost.timings == 0 && cost.compiles == 0)

#define EXPECT_QUERY(sql, expected)                                                                                    \
    do {                                                                                                               \
        const int64_t found = query(sql);                                                                              \
        cr_expect_eq(found, (expected), "%s gave %lld", sql, (long long)found);                                        \
    } while (0)

#define MEASURED_CHOICES "SELECT count(*) FROM choices WHERE state = 'measured'"
