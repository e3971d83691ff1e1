/* gemm_sweep SEED FIRST COUNT: that many of the sweep's candidates, in one process. */
#include "support/device.h"
#include "sweep.h"

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    uint64_t numbers[3];
    bool understood = count == 1 + JG_COUNT(numbers);
    for (int index = 0; understood && index < JG_COUNT(numbers); ++index) {
        char *end = NULL;
        numbers[index] = strtoull(arguments[1 + index], &end, 0);
        understood = end != arguments[1 + index] && !*end;
    }
    if (!understood) {
        fprintf(stderr,
                "Usage: gemm_sweep SEED FIRST COUNT\nJITGEMM_TEST_VERBOSE=1 names each problem before it runs.\n");
        return 2;
    }
    const char *absence = device_open();
    if (absence) {
        fprintf(stderr, "%s\n", absence);
        return EXIT_FAILURE;
    }

    sweep_tally tally = {0};
    for (uint64_t step = 0; step < numbers[2]; ++step) sweep_candidate(numbers[0], (int)(numbers[1] + step), &tally);
    printf("%d problems right, %d wrong\n", tally.right, tally.wrong);
    device_close();
    return tally.wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
