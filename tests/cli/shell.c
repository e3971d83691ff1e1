#include "cli/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const char *output, *messages;

void shell_open(void) {
    scratch_create();
    cr_assert_eq(access("jitgemm", X_OK), 0, "run this test at the top of the build folder");
    setenv("JITGEMM_DB", scratch_path("tuning.db"), 1);
    unsetenv("JITGEMM_LOG");
    unsetenv("JITGEMM_FORCE");
    unsetenv("JITGEMM_EFFORT");
}

void shell(int status, const char *line) {
    char script[1024];
    snprintf(script, sizeof script, "PATH=$PWD:$PATH; cd %s && { %s; } </dev/null >stdout 2>stderr", scratch_path(""),
             line);
    const int result = system(script);
    output = scratch_read("stdout", NULL);
    messages = scratch_read("stderr", NULL);
    cr_assert(WIFEXITED(result) && WEXITSTATUS(result) == status, "%s\nexited with %d, not %d\n%s%s", line,
              WEXITSTATUS(result), status, output, messages);
}
