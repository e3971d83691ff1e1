#include "tune/qualify.h"

#include <stdlib.h>
#include <string.h>

/* The kernels that a heat needs, once each. */
typedef struct heat_kernels {
    jg_recipe recipes[JG_MAX_HEAT_RECIPES];
    bool arrived[JG_MAX_HEAT_RECIPES];
    int count;
    int needs[JG_MAX_GENERATION]
             [JG_MAX_PLAN_KERNELS]; /* each contender's, as places in `recipes`; 0 where it has fewer */
} heat_kernels;

static int add_recipe(heat_kernels *heat, const jg_recipe *recipe) {
    for (int index = 0; index < heat->count; ++index)
        if (strcmp(heat->recipes[index].text, recipe->text) == 0) return index;
    heat->recipes[heat->count] = *recipe;
    return heat->count++;
}

static void list_kernels(const jg_tuning *t, heat_kernels *heat) {
    *heat = (heat_kernels){.count = JG_TOOL_KERNELS};
    jg_search_tool_recipes(t->key, heat->recipes);
    for (int index = t->raced; index < t->count; ++index) {
        jg_recipe recipes[JG_MAX_PLAN_KERNELS];
        const int count = jg_candidate_recipes(&t->contenders[index].candidate, t->key, recipes);
        for (int kernel = 0; kernel < count; ++kernel)
            heat->needs[index - t->raced][kernel] = add_recipe(heat, &recipes[kernel]);
    }
}

/* A kernel that spills or serialises is right but slow, so it races only if it was asked for, or serves already. */
static jitgemm_status screen(const jg_tuning *t, jg_contender *contender, const jg_recipe *recipe, jg_error *error) {
    jg_cubin cubin;
    JG_TRY(jg_kernels_cubin(t->search->kernels, t->device->arch, recipe, &cubin, error));
    free(cubin.image);
    contender->registers = cubin.registers;
    if (t->search->forced.count > 0 || contender == t->incumbent) return JITGEMM_OK;
    if (cubin.serialised) jg_contender_drop(contender, JG_DROPPED_UNFIT, "its wgmma instructions are serialised");
    if (cubin.spill_bytes > JG_TOLERATED_SPILL_BYTES)
        jg_contender_drop(contender, JG_DROPPED_UNFIT, "spills %d bytes", cubin.spill_bytes);
    return JITGEMM_OK;
}

static bool all_arrived(const heat_kernels *heat, const int *needs) {
    for (int kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel)
        if (!heat->arrived[needs[kernel]]) return false;
    return true;
}

static bool have_tools(const heat_kernels *heat) {
    for (int tool = 0; tool < JG_TOOL_KERNELS; ++tool)
        if (!heat->arrived[tool]) return false;
    return true;
}

static jitgemm_status qualify_arrived(jg_tuning *t, const heat_kernels *heat, jg_error *error) {
    for (int index = t->raced; index < t->count && !jg_tuning_is_out_of_time(t); ++index) {
        jg_contender *contender = &t->contenders[index];
        const int *needs = heat->needs[index - t->raced];
        if (contender->rounds || contender->dropped || !all_arrived(heat, needs)) continue;
        JG_TRY(screen(t, contender, &heat->recipes[needs[0]], error));
        if (!contender->dropped) JG_TRY(jg_harness_qualify(&t->harness, contender, error));
    }
    return JITGEMM_OK;
}

/* A candidate that does not compile is dropped. Without the tools, nothing can go on. */
static jitgemm_status receive(jg_tuning *t, heat_kernels *heat, jg_fetch *fetch, jg_error *error) {
    int place;
    const jitgemm_status status = jg_fetch_next(fetch, &place, error);
    if (status == JITGEMM_OK) heat->arrived[place] = true;
    if (status != JITGEMM_NO_COMPILER || place < JG_TOOL_KERNELS) return status;
    for (int index = t->raced; index < t->count; ++index)
        for (int kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel)
            if (heat->needs[index - t->raced][kernel] == place)
                jg_contender_drop(&t->contenders[index], JG_DROPPED_UNCOMPILED, "did not compile: %s", error->message);
    return JITGEMM_OK;
}

/* Without a compiler, the ready kernels can still race. */
static jitgemm_status qualify_in_memory(jg_tuning *t, heat_kernels *heat, jg_error *error) {
    for (int place = 0; place < heat->count; ++place)
        heat->arrived[place] = jg_kernels_in_memory(t->search->kernels, t->device->arch, &heat->recipes[place]);
    if (!have_tools(heat)) return JITGEMM_NO_COMPILER;
    for (int index = t->raced; index < t->count; ++index)
        if (!all_arrived(heat, heat->needs[index - t->raced]))
            jg_contender_drop(&t->contenders[index], JG_DROPPED_UNCOMPILED, "did not compile: %s", error->message);
    return qualify_arrived(t, heat, error);
}

jitgemm_status jg_qualify_heat(jg_tuning *t, jg_error *error) {
    heat_kernels *heat = malloc(sizeof *heat);
    if (!heat) return JG_FAIL_HOST_MEMORY(error);
    list_kernels(t, heat);
    jg_fetch *fetch = NULL;
    jitgemm_status status =
        jg_fetch_start(t->search->kernels, t->device->arch, heat->recipes, heat->count, &fetch, error);
    if (status == JITGEMM_NO_COMPILER && t->has_spared_compiles) status = qualify_in_memory(t, heat, error);
    for (int received = 0; fetch && status == JITGEMM_OK && received < heat->count && !jg_tuning_is_out_of_time(t);
         ++received) {
        status = receive(t, heat, fetch, error);
        if (status == JITGEMM_OK && have_tools(heat)) status = qualify_arrived(t, heat, error);
        jg_harness_yield(&t->harness);
    }
    jg_fetch_finish(fetch);
    free(heat);
    return status;
}

int jg_qualify_recipes(const jg_tuning *t, jg_recipe recipes[JG_MAX_HEAT_RECIPES]) {
    heat_kernels heat;
    list_kernels(t, &heat);
    memcpy(recipes, heat.recipes, (size_t)heat.count * sizeof *recipes);
    return heat.count;
}
