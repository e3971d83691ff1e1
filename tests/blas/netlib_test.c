/* Netlib's level 3 testers, with their GEMMs replaced by fortran.c's. */
#include "support/suite.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

DEVICE_SUITE(netlib);

/* The testers' usual sizes and factors. The simulator gets sizes that need few kernels. */
static void write_input(FILE *tester, char precision) {
    const char *factors = strchr("cz", precision)
                              ? "3\n(0.0,0.0) (1.0,0.0) (0.7,-0.9)\n3\n(0.0,0.0) (1.0,0.0) (1.3,-1.1)"
                              : "3\n0.0 1.0 0.7\n3\n0.0 1.0 1.3";
    fprintf(tester,
            "'summary.txt'\n6\n'snapshot.txt'\n-1\nF\n"
            "F\nT\n16.0\n" /* go on after a failure; test the error exits; the threshold in units of epsilon */
            "%s\n%s\n%cGEMM  T\n",
            device.simulated ? "2\n0 3" : "6\n0 1 2 3 5 9", factors, toupper(precision));
}

static void run_tester(char precision) {
    char name[32], program[PATH_MAX], adapter[PATH_MAX];
    snprintf(name, sizeof name, "tests/xblat3%c", precision);
    if (!realpath(name, program)) cr_skip_test("there is no %s; install libblas-test and configure again", name);
    cr_assert_not_null(realpath("tests/libblas_adapter.so", adapter));
    cr_assert_eq(chdir(device.folder), 0);
    setenv("TESTER", program, 1);
    setenv("ADAPTER", adapter, 1);
    setenv("TMPDIR", device.folder, 1);

    /* Hundreds of problems, too small to be worth timing. */
    setenv("JITGEMM_DB", "tuning.db", 1);
    setenv("JITGEMM_TUNE", "never", 0);
    const double start_ms = jg_now_ms();
    FILE *tester = popen("LD_PRELOAD=\"$ADAPTER\" \"$TESTER\"", "w"); /* NOLINT(cert-env33-c) */
    write_input(tester, precision);
    cr_assert_eq(pclose(tester), 0);

    /* It exits with 0 whatever it finds. */
    char summary[8192] = "", passed[96];
    FILE *file = fopen("summary.txt", "r");
    cr_assert(file && fread(summary, 1, sizeof summary - 1, file) > 0);
    fclose(file);
    snprintf(passed, sizeof passed, "%cGEMM  PASSED THE COMPUTATIONAL TESTS (%6d CALLS)", toupper(precision),
             device.simulated ? 648 : 17496);
    cr_assert(strstr(summary, "PASSED THE TESTS OF ERROR-EXITS") && strstr(summary, passed), "%s", summary);
    cr_assert_eq(access("tuning.db", F_OK), 0, "the calls did not reach jitgemm");
    printf("%s in %.1f s\n", passed, (jg_now_ms() - start_ms) / 1000);
}

Test(netlib, sgemm_passes) {
    run_tester('s');
}

Test(netlib, dgemm_passes) {
    run_tester('d');
}

Test(netlib, cgemm_passes) {
    run_tester('c');
}

Test(netlib, zgemm_passes) {
    run_tester('z');
}
