/* Compiling a search's kernels ahead of it. */
#include "cli/shell.h"

#include <stdlib.h>

static void set_up(void) {
    shell_open();
    scratch_write_text("list.csv", "m,n,k,type,out,epilogue\n512,256,128,bf16,,tanh(acc)\n0,8,8\n8,8,8,f64,i32\n");
}

TestSuite(precompile, .init = set_up, .fini = scratch_remove);

static long hopper_kernels(void) {
    return strtol(query("SELECT count(*) FROM kernels WHERE recipe LIKE 'hopper.cu %'"), NULL, 10);
}

Test(precompile, it_stores_cubins_once_and_no_choice) {
    shell(0, "jitgemm-precompile tuning.db list.csv");
    const long kernels = hopper_kernels();
    cr_assert_geq(kernels, 4);
    cr_assert_str_eq(query("SELECT count(*) FROM choices"), "0");
    shell(0, "JITGEMM_NVRTC=/absent jitgemm-precompile tuning.db list.csv");
    assert_contains(messages, "0 kernels to compile");

    shell(0, "head -2 list.csv | jitgemm tune - --device h100"); /* the model's pick is among them */
    cr_assert_eq(hopper_kernels(), kernels);
}

Test(precompile, it_fails_where_its_work_would_be_lost) {
    shell(2, "jitgemm-precompile --first-calls tuning.db");
    shell(1, "jitgemm-precompile :memory: list.csv");
    shell(1, "jitgemm-precompile tuning.db absent.csv");
    assert_contains(messages, "absent.csv");
}
