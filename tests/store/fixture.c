#include "store/fixture.h"

#include <stdio.h>
#include <stdlib.h>

jg_store *store;
jg_error error;
jg_device h100, h200, a100;

static FILE *real_stderr;

void set_up(void) {
    scratch_create();
    real_stderr = stderr;
    stderr = fopen(scratch_path("warnings"), "w");
    cr_assert(stderr && !jg_device_named("h100", &h100, &error) && !jg_device_named("h200", &h200, &error) &&
              !jg_device_named("a100", &a100, &error));
    reopen(scratch_path(DATABASE));
}

void tear_down(void) {
    jg_store_close(store);
    fclose(stderr);
    stderr = real_stderr;
    scratch_remove();
}

jg_usability judge(const jg_choice *choice, const jg_key *key, const jg_device *device, jg_error *why) {
    (void)key, (void)device;
    jg_error_format(why, "its family is \"%s\"", choice->winner.family);
    if (strcmp(choice->winner.family, "hopper") == 0) return JG_USABLE;
    return strcmp(choice->winner.family, "stale") == 0 ? JG_STALE : JG_NEWER;
}

void reopen(const char *path) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    jg_store_close(store);
    cr_assert_eq(jg_store_open(path, judge, &logger, &store, &error), JITGEMM_OK);
}

const char *warnings(void) {
    fflush(stderr);
    return scratch_read("warnings", NULL);
}

jg_key key_with(int64_t m) {
    const jg_format by_rows = {JITGEMM_BF16, JITGEMM_ROW_MAJOR, 16};
    const jg_format by_columns = {JITGEMM_BF16, JITGEMM_COL_MAJOR, 16};
    return (jg_key){.m = m, .n = 256, .k = 64, .batch = 1, .formats = {by_rows, by_columns, by_rows}};
}

jg_choice choice_with(jg_state state, int mark) {
    return (jg_choice){
        .winner = {"hopper", 2, {{"mark", mark}, {"stages", 4}}},
        .state = state,
        .search = 1,
        .effort = JITGEMM_EFFORT_DEFAULT,
        .time_us = state == JG_ESTIMATED ? 0 : 2.5,
    };
}

jitgemm_status save(const jg_device *device, jg_key key, jg_choice choice) {
    const jg_trial trial = {.settings = choice.winner, .time_us = choice.time_us};
    const jg_record record = {.device = device, .key = &key, .choice = &choice, .trials = &trial, .trial_count = 1};
    return jg_store_save(store, &record, &error);
}

int found_mark(const jg_device *device, jg_key key) {
    jg_found found;
    return jg_store_find_choice(store, device, &key, &found) ? found.choice.winner.knobs[0].value : 0;
}

jg_cubin cubin_with(const char *text) {
    return (jg_cubin){
        .id = {{"hopper.cu STAGES=4"}, "sm_90a", "0123456789abcdef0123456789abcdef"},
        .image = (void *)text,
        .image_bytes = strlen(text) + 1,
        .compiler = "NVRTC 13.0",
        .registers = 161,
        .spill_bytes = 8,
        .serialised = true,
    };
}

bool has_cubin(const char *text) {
    const jg_cubin wanted = cubin_with(text);
    jg_cubin found;
    if (!jg_store_find_cubin(store, &wanted.id, &found)) return false;
    cr_assert_eq(found.image_bytes, wanted.image_bytes);
    cr_assert_str_eq(found.image, text);
    cr_assert_str_eq(found.compiler, wanted.compiler);
    cr_assert(found.registers == wanted.registers && found.spill_bytes == wanted.spill_bytes && found.serialised);
    free(found.image);
    return true;
}
