/* The child processes in which the command compiles. */
#include "cli/shell.h"
#include "core/base.h"
#include "jit/jit.h"

#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

enum { KILLED_BY = 128 };

/* Each of these needs kernels of its own. */
#define MANY_KERNELS "m,n,k,type\n64,64,64,f16\n64,64,64,bf16\n64,64,64,tf32\n64,64,64,f32\n64,64,64,f64\n64,64,64,i8\n"

static void set_up(void) {
    shell_open();
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    setenv("JITGEMM_NVRTC", WATCHED_NVRTC, 1);
    scratch_write_text("many.csv", MANY_KERNELS);
    /* `hold_tune` returns once $child is held up in a compile for $parent, which leads a process group on one CPU. */
    scratch_write_text(
        "tools.sh",
        "await() { for try in $(seq 1000); do \"$@\" && return; sleep 0.01; done; echo \"never $*\" >&2; exit 99; }\n"
        "is_dead() { ! grep -qs '^State:.[^Z]' /proc/$1/status; }\n"
        "one_cpu=\"taskset -c $(sed -n 's/^Cpus_allowed_list:.\\([0-9]*\\).*/\\1/p' /proc/self/status)\"\n"
        "hold_tune() {\n"
        "    ulimit -c 0; rm -f compiles; touch hold\n"
        "    setsid $one_cpu env --default-signal=INT --ignore-signal=CHLD jitgemm tune \"$@\" --device a100 &\n"
        "    parent=$!; await test -s compiles; read -r child childs_parent <compiles\n"
        "    [ $childs_parent = $parent ] || exit 98\n"
        "}\n");
}

TestSuite(compilers, .init = set_up, .fini = scratch_remove, .timeout = 120);

Test(compilers, one_child_serves_a_thread_for_all_kernels_and_is_gone_at_the_end) {
    shell(0, ". ./tools.sh; hold_tune many.csv; rm hold; wait $parent && [ ! -e /proc/$child ]");
    assert_contains(messages, "6 estimated");
    shell(0, "[ $(wc -l <compiles) -ge 6 ] && sort -u compiles | wc -l");
    cr_assert_str_eq(output, "1\n");
}

Test(compilers, a_child_outlasts_the_batch_that_started_it) {
    /* Under a budget nothing is compiled ahead, so each shape has batches of its own. */
    shell(0, ". ./tools.sh; hold_tune many.csv --budget-ms 100000; rm hold; wait $parent");
    shell(0, "[ $(wc -l <compiles) -ge 6 ] && sort -u compiles | wc -l");
    cr_assert_str_eq(output, "1\n");
}

Test(compilers, import_compiles_in_children_and_doctor_does_not) {
    shell(0, "jitgemm tune many.csv --device a100 && jitgemm export >choices.csv && rm compiles");
    shell(0, "jitgemm import choices.csv --db other.db & wait $! && [ $(cut -d ' ' -f 2 compiles | sort -u) = $! ]");
    shell(0, "rm compiles; jitgemm doctor & wait $!; [ $(cut -d ' ' -f 1 compiles) = $! ]");
}

Test(compilers, cubins_and_their_reports_are_those_of_this_process) {
    unsetenv("JITGEMM_NVRTC");
    shell(0, "jitgemm tune 64x64x64 --device a100");
    cr_assert_null(strstr(messages, "warning"), "%s", messages);
    jg_recipe recipe;
    snprintf(recipe.text, sizeof recipe.text, "%s",
             query("SELECT recipe FROM kernels ORDER BY length(cubin) DESC LIMIT 1"));

    const jg_cubin_id id = jg_jit_identify(&recipe, "sm_80");
    jg_jit_batch *batch;
    jg_cubin cubin;
    jg_error error;
    cr_assert_eq(jg_jit_start((jg_jit_limits){0}, &id, 1, &batch, &error), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(jg_jit_next(batch, &(int){0}, &cubin, &error), JITGEMM_OK, "%s", error.message);
    jg_jit_finish(batch);

    char *expected;
    size_t bytes;
    FILE *row = open_memstream(&expected, &bytes);
    fprintf(row, "%s|%d|%d|%d|", cubin.compiler, cubin.registers, cubin.spill_bytes, cubin.serialised);
    for (size_t index = 0; index < cubin.image_bytes; ++index) fprintf(row, "%02X", ((uint8_t *)cubin.image)[index]);
    fclose(row);
    cr_assert(strcmp(query("SELECT compiler, registers, spill_bytes, serialised, hex(cubin) FROM kernels"
                           " ORDER BY length(cubin) DESC LIMIT 1"),
                     expected) == 0);
    free(expected);
    free(cubin.image);
}

Test(compilers, a_child_dies_in_mid_compile_when_its_parent_is_killed) {
    shell(0, ". ./tools.sh; hold_tune many.csv; kill -KILL $parent; await is_dead $child");
}

Test(compilers, a_signal_to_the_whole_group_interrupts_without_waiting_for_the_compile) {
    static const int signals[] = {SIGINT, SIGTERM};
    for (int index = 0; index < JG_COUNT(signals); ++index) {
        char line[160];
        snprintf(line, sizeof line,
                 ". ./tools.sh; hold_tune many.csv; kill -%d -$parent; await is_dead $child; wait $parent",
                 signals[index]);
        shell(KILLED_BY + signals[index], line);
        assert_contains(messages, "interrupted");
        cr_assert_null(strstr(messages, "compiler process"), "%s", messages);
    }
}

Test(compilers, a_child_leaves_interrupts_to_its_parent) {
    shell(0, ". ./tools.sh; hold_tune 64x64x64; kill -INT $child; kill -TERM $child; rm hold; wait $parent");
    assert_contains(messages, "1 estimated");
}

Test(compilers, a_crash_names_its_signal_and_its_kernel) {
    shell(1, ". ./tools.sh; hold_tune 64x64x64; kill -ABRT $child; await is_dead $child; rm hold; wait $parent");
    assert_contains(messages, "the compiler process died of signal 6 (Aborted) while it compiled for sm_80: ");
    assert_contains(messages, ".cu ");
}

Test(compilers, a_killed_child_is_replaced_and_its_kernel_compiled_again) {
    shell(0, ". ./tools.sh; hold_tune many.csv; kill -KILL $child; await is_dead $child; rm hold; wait $parent");
    assert_contains(messages, "6 estimated");
    shell(0, "JITGEMM_NVRTC=/absent jitgemm tune many.csv --device a100 --check");
}

Test(compilers, the_error_of_a_compile_comes_back_from_the_child) {
    shell(1, "touch refuse; jitgemm tune 64x64x64 --device a100");
    assert_contains(messages, "could not compile");
    assert_contains(messages, "NVRTC_ERROR_COMPILATION");
}

/* The loader reports each program that it starts. */
Test(compilers, a_command_that_compiles_nothing_starts_nothing) {
    static const char count_programs[] = ". ./tools.sh; rm -f started.*; $one_cpu env LD_DEBUG=files "
                                         "LD_DEBUG_OUTPUT=started jitgemm tune many.csv --device a100 >&2 && "
                                         "ls started.* | wc -l";
    shell(0, count_programs);
    cr_assert_str_eq(output, "2\n");
    shell(0, count_programs);
    cr_assert_str_eq(output, "1\n");
    assert_contains(messages, "6 already stored");
}

/* Where the loader is run by name, /proc/self/exe is the loader and not the command. */
Test(compilers, threads_compile_where_no_child_can_start) {
    Dl_info loader;
    cr_assert(dladdr((void *)getauxval(AT_BASE), &loader));
    setenv("LOADER", loader.dli_fname, 1);
    shell(0, "$LOADER \"$(command -v jitgemm)\" tune many.csv --device a100 & wait $! && "
             "[ $(cut -d ' ' -f 1 compiles | sort -u) = $! ]");
    assert_contains(messages, "warning: compiling on threads, since a compiler process exited with status 127");
    assert_contains(messages, "6 estimated");
}

Test(compilers, the_hidden_command_is_not_listed_and_refuses_a_user) {
    shell(1, "jitgemm --help | grep compile-for-parent");
    shell(2, "jitgemm compile-for-parent");
    assert_contains(messages, "only for jitgemm itself");
}
