#include "plan/clear.h"

#include <arguments/clear.h>

jg_recipe jg_clear_recipe(void) {
    return jg_recipe_start("clear");
}

void jg_clear_describe_launch(uint64_t address, int bytes, jg_launch *launch) {
    const jg_clear_arguments arguments = {.address = address, .bytes = bytes};
    const int64_t blocks = jg_divide_up(bytes / JG_CLEAR_BYTES, JG_CLEAR_THREADS);
    jg_launch_plainly(launch, (int)blocks, JG_CLEAR_THREADS, &arguments, sizeof arguments);
}
