/* The stand-in NVRTC, with compiles that a test can watch and hold up through files in the working folder. Each appends
 * "PROCESS PARENT" to `compiles`. It then waits while `hold` exists, and is refused if `refuse` does. */
#include <nvrtc.h>

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

enum { POLL_US = 5000 };

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    FILE *compiles = fopen("compiles", "ae");
    if (!compiles) return NVRTC_ERROR_INTERNAL_ERROR;
    fprintf(compiles, "%d %d\n", getpid(), getppid());
    fclose(compiles);
    while (access("hold", F_OK) == 0) usleep(POLL_US);
    if (access("refuse", F_OK) == 0) return NVRTC_ERROR_COMPILATION;
    __typeof__(nvrtcCompileProgram) *compile = dlsym(RTLD_NEXT, "nvrtcCompileProgram");
    return compile(prog, numOptions, options);
}
