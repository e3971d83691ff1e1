/* Sampling the ready kernels' times. The simulator's timing and cubins say nothing, so this checks the doors alone. */
#include "cli/shell.h"

TestSuite(sample, .init = shell_open, .fini = scratch_remove);

Test(sample, bad_input_is_named_before_any_gpu_is_needed) {
    shell(2, "jitgemm-sample-trials");
    assert_contains(messages, "Usage");
    shell(1, "jitgemm-sample-trials absent.csv");
    assert_contains(messages, "absent.csv");
}

Test(sample, shapes_with_nothing_to_time_leave_only_the_header) {
    scratch_write_text("list.csv", "m,n,k,type,out\n0,8,8\n8,8,8,f64,i32\n");
    shell(0, "jitgemm-sample-trials list.csv >trials.csv && cat trials.csv");
    assert_contains(output, "time_us,kernel");
    shell(0, "test $(wc -l <trials.csv) = 1");
}
