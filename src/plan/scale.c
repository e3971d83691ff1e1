#include "plan/scale.h"

#include "families/operands.h"

#include <string.h>

jg_recipe jg_scale_recipe(const jg_key *key) {
    jg_key plain = *key;
    plain.formats[JG_D].align_bytes = jg_type_bytes(key->formats[JG_D].type);
    plain.formats[JG_A].type = jg_type_of_factors(key->formats[JG_D].type); /* one kernel for all inputs */
    jg_recipe recipe = jg_recipe_start("scale");
    jg_define_output(&recipe, &plain);
    return recipe;
}

void jg_scale_describe_launch(const jg_problem *problem, const jg_device *device, jg_launch *launch) {
    const jg_key *key = &problem->key;
    const jg_scale_arguments arguments = {.d = jg_describe_output(problem), .elements = key->m * key->n * key->batch};
    *launch = (jg_launch){
        .blocks = (int)jg_min(jg_divide_up(arguments.elements, JG_SCALE_THREADS), (int64_t)32 * device->sm_count),
        .threads = JG_SCALE_THREADS,
    };
    memcpy(launch->argument, &arguments, sizeof arguments);
}
