#include "cli/ahead.h"

#include <sched.h>
#include <string.h>

static void list_recipes(jg_ahead *ahead, const jg_key *key) {
    jg_recipe *added = ahead->recipes + ahead->recipe_count;
    const int count = jg_runtime_recipes_to_tune(ahead->runtime, key, ahead->device, ahead->is_present, added);
    for (int index = 0; index < count; ++index) {
        int place = 0;
        while (place < ahead->recipe_count && strcmp(ahead->recipes[place].text, added[index].text) != 0) ++place;
        if (place == ahead->recipe_count) ahead->recipes[ahead->recipe_count++] = added[index];
    }
}

/* The compiler's threads inherit this thread's CPUs. Keeping them off one leaves it to the thread that times. */
static void start_compiling(jg_ahead *ahead) {
    cpu_set_t all;
    const int own = sched_getcpu();
    const bool spares_one =
        ahead->is_present && own >= 0 && sched_getaffinity(0, sizeof all, &all) == 0 && CPU_COUNT(&all) > 2;
    if (spares_one) {
        cpu_set_t others = all;
        CPU_CLR((size_t)own, &others);
        (void)sched_setaffinity(0, sizeof others, &others);
    }
    jg_error ignored;
    (void)jg_fetch_start(jg_runtime_kernels(ahead->runtime), ahead->device->arch, ahead->recipes, ahead->recipe_count,
                         &ahead->fetch, &ignored);
    if (spares_one) (void)sched_setaffinity(0, sizeof all, &all);
}

static void start_window(jg_ahead *ahead, int first) {
    jg_ahead_finish(ahead);
    ahead->first = ahead->end = first;
    ahead->recipe_count = ahead->arrived_up_to = 0;
    memset(ahead->has_arrived, 0, sizeof ahead->has_arrived);
    while (ahead->end < jg_min(ahead->shapes->count, first + JG_AHEAD_SHAPES) &&
           ahead->recipe_count + JG_MAX_FIRST_RECIPES <= JG_AHEAD_KERNELS && !*ahead->stop) {
        list_recipes(ahead, &ahead->shapes->items[ahead->end].key);
        ahead->recipes_up_to[ahead->end++ - first] = ahead->recipe_count;
    }
    if (ahead->recipe_count > 0) start_compiling(ahead);
}

void jg_ahead_await(jg_ahead *ahead, int shape) {
    if (shape >= ahead->end) start_window(ahead, shape);
    while (ahead->fetch && !*ahead->stop && ahead->arrived_up_to < ahead->recipes_up_to[shape - ahead->first]) {
        int place = 0;
        jg_error ignored;
        (void)jg_fetch_next(ahead->fetch, &place, &ignored);
        ahead->has_arrived[place] = true;
        while (ahead->arrived_up_to < ahead->recipe_count && ahead->has_arrived[ahead->arrived_up_to])
            ++ahead->arrived_up_to;
    }
}

void jg_ahead_finish(jg_ahead *ahead) {
    jg_fetch_finish(ahead->fetch);
    ahead->fetch = NULL;
}
