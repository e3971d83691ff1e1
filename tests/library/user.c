/* A user's program, valid as both C and C++. It needs no GPU, and prints the version if all is as the header says. */
#include <jitgemm.h>
#include <jitgemm_blas.h>

#include <stdio.h>
#include <string.h>

int main(void) {
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    jitgemm_problem problem = JITGEMM_PROBLEM_INIT;
    if (options.struct_size != sizeof options || problem.struct_size != sizeof problem) return 1;
    if (problem.batch != 1 || problem.alpha != 1 || problem.beta != 0 || problem.m != 0 || problem.workspace) return 2;

    jitgemm_runtime *runtime = NULL;
    options.db = ":memory:";
    if (jitgemm_open(&options, &runtime) != JITGEMM_OK) return 3;
    problem.m = -5;
    if (jitgemm_gemm(runtime, &problem, NULL) != JITGEMM_INVALID_ARGUMENT) return 4;
    if (!strstr(jitgemm_last_error(), "m is -5")) return 5;
    const jitgemm_blas blas = {runtime, NULL, JITGEMM_MATH_DEFAULT, 0};
    const double one[2] = {1, 0};
    if (jitgemm_zgemm(&blas, 'N', JITGEMM_OP_C, 0, 4, 4, one, NULL, 1, NULL, 4, one, NULL, 1) != JITGEMM_OK) return 6;
    jitgemm_close(runtime);
    puts(jitgemm_version());
    return 0;
}
