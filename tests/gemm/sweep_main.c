/* gemm_sweep SEED FIRST COUNT [TYPE]: that many of the sweep's candidates, of any type or of one, in one process. */
#include "support/device.h"
#include "support/kinds.h"
#include "sweep.h"

#include <stdio.h>
#include <stdlib.h>

/* The first candidate from `number` on that has the type, or -1 if none has. */
static int next_of_type(int number, const char *type) {
    for (int step = 0; step < input_kind_count(); ++step)
        if (!type || sweep_has_type(number + step, type)) return number + step;
    return -1;
}

int main(int count, char **arguments) {
    uint64_t numbers[3];
    const char *type = count == 2 + JG_COUNT(numbers) ? arguments[count - 1] : NULL;
    bool understood = type ? next_of_type(0, type) >= 0 : count == 1 + JG_COUNT(numbers);
    for (int index = 0; understood && index < JG_COUNT(numbers); ++index) {
        char *end = NULL;
        numbers[index] = strtoull(arguments[1 + index], &end, 0);
        understood = end != arguments[1 + index] && !*end;
    }
    if (!understood) {
        fprintf(stderr, "Usage: gemm_sweep SEED FIRST COUNT [TYPE]\nTYPE is that of A, named as in a shape list.\n"
                        "JITGEMM_TEST_VERBOSE=1 names each problem before it runs.\n");
        return 2;
    }
    const char *absence = device_open();
    if (absence) {
        fprintf(stderr, "%s\n", absence);
        return EXIT_FAILURE;
    }

    sweep_tally tally = {0};
    int number = (int)numbers[1];
    for (uint64_t step = 0; step < numbers[2]; ++step, ++number) {
        number = next_of_type(number, type);
        sweep_candidate(numbers[0], number, &tally);
    }
    printf("%d problems right, %d wrong\n", tally.right, tally.wrong);
    device_close();
    return tally.wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
