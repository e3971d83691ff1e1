/* What a healthy database holds and gives back. */
#include "core/simplify.h"
#include "store/fixture.h"

#include <limits.h>
#include <stdio.h>

TestSuite(rows, .init = set_up, .fini = tear_down);

static jitgemm_status save_cubin(const char *text) {
    const jg_cubin cubin = cubin_with(text);
    return jg_store_save(store, &(jg_record){.cubins = &cubin, .cubin_count = 1}, &error);
}

Test(rows, a_choice_comes_back_whole) {
    const jg_key key = key_with(128);
    jg_choice choice = choice_with(JG_PROVISIONAL, 7);
    choice.effort = JITGEMM_EFFORT_EXHAUSTIVE;
    choice.search = 3;
    choice.fallback = (jg_settings){.family = "it's \"portable\"", .count = JG_MAX_SETTINGS};
    for (int knob = 0; knob < JG_MAX_SETTINGS; ++knob) {
        snprintf(choice.fallback.knobs[knob].name, JG_NAME_BYTES, "'%022d", JG_MAX_SETTINGS - knob);
        choice.fallback.knobs[knob].value = knob % 2 ? INT_MAX : INT_MIN;
    }
    cr_assert_eq(save(&h100, key, choice), JITGEMM_OK, "%s", error.message);
    reopen(scratch_path(DATABASE));

    jg_found serving;
    cr_assert(jg_store_find_choice(store, &h100, &key, &serving) && !serving.is_borrowed);
    const jg_choice found = serving.choice;
    cr_assert_arr_eq(&found.winner, &choice.winner, sizeof choice.winner);
    cr_assert_arr_eq(&found.fallback, &choice.fallback, sizeof choice.fallback);
    cr_assert(found.state == JG_PROVISIONAL && found.search == 3 && found.effort == choice.effort &&
              found.time_us == 2.5);
    cr_assert_str_empty(warnings());
}

Test(rows, the_views_show_choices_and_trials) {
    jg_key key = key_with(1000);
    key.batch = 10;
    key.formats[JG_B].align_bytes = 2;
    key.bias_axis = JITGEMM_PER_COLUMN;
    key.bias_type = JITGEMM_F32;
    const jg_choice choice = choice_with(JG_MEASURED, 7);
    const jg_trial trials[] = {
        {.settings = choice.winner, .estimate_us = 3, .time_us = 2.5, .rounds = 5},
        {.settings = {.family = "portable"}, .estimate_us = 9, .dropped = "it's wrong; --"},
    };
    const jg_record record = {.device = &h100, .key = &key, .choice = &choice, .trials = trials, .trial_count = 2};
    cr_assert_eq(jg_store_save(store, &record, &error), JITGEMM_OK, "%s", error.message);

    cr_assert_str_eq(query("SELECT device, arch, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias,"
                           " bias_type, family, json_extract(params, '$.mark'), state, time_us, tflops FROM choices"),
                     "NVIDIA H100 80GB HBM3|sm_90a|1000|256|64|10|rcr|bf16|bf16|16|2|16|column|f32|hopper|7|measured|"
                     "2.5|131.072");
    cr_assert_str_eq(query("SELECT m, family, params, won, estimate_us, time_us, rounds, dropped FROM trials"),
                     "1000|hopper|{\"mark\":7,\"stages\":4}|1|3.0|2.5|5|\n"
                     "1000|portable|{}|0|9.0||0|it's wrong; --");
}

Test(rows, the_stored_key_keeps_its_spelling) {
    jg_key key = key_with(128);
    key.bias_axis = JITGEMM_PER_ROW;
    key.bias_type = JITGEMM_F32;
    cr_assert_eq(save(&h100, key_with(128), choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
    cr_assert_eq(save(&h100, jg_key_transposed(&key), choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
    key.activation = JITGEMM_GELU_TANH;
    key.c_type = JITGEMM_F32;
    key.fusions[JG_A] = (jg_fusion){.scaling = JITGEMM_SCALE_1X128, .is_grouped = 1};
    key.fusions[JG_B] = (jg_fusion){.scaling = JITGEMM_SCALE_128X128, .is_gated = 1};
    key.device_factors = key.reproducible = 1;
    cr_assert_eq(save(&h100, key, choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
    cr_assert_str_eq(query("SELECT key FROM problems ORDER BY id"),
                     "128x256x64x1 rcr bf16 bf16 16,16,16\n"
                     "128x256x64x1 rcr bf16 bf16 16,16,16 bias=row bias_type=f32\n"
                     "128x256x64x1 rcr bf16 bf16 16,16,16 bias=row bias_type=f32 activation=gelu_tanh c_type=f32"
                     " scale_a=1x128 scale_b=128x128 device_factors gated grouped reproducible");
}

static jg_key key_with_program(const char *text) {
    jg_key key = key_with(128);
    cr_assert_eq(jg_key_read_epilogue(&key, text, &error), JITGEMM_OK, "%s", error.message);
    return key;
}

Test(rows, an_addend_and_a_program_are_in_the_key_and_the_views) {
    jg_key adding = key_with(128);
    adding.has_addend = 1;
    const jg_key scaling = key_with_program("acc * s:row - t:column");
    cr_assert_eq(save(&h100, adding, choice_with(JG_MEASURED, 1)), JITGEMM_OK);
    cr_assert_eq(save(&h100, jg_key_transposed(&scaling), choice_with(JG_MEASURED, 2)), JITGEMM_OK);
    cr_assert_eq(save(&h100, key_with_program("-acc"), choice_with(JG_MEASURED, 3)), JITGEMM_OK);
    cr_assert(found_mark(&h100, adding) == 1 && found_mark(&h100, scaling) == 2);
    cr_assert(found_mark(&h100, key_with(128)) == 0 &&
              found_mark(&h100, key_with_program("acc * s:column - t:row")) == 0);
    cr_assert_str_eq(query("SELECT key FROM problems ORDER BY id"),
                     "128x256x64x1 rcr bf16 bf16 16,16,16 addend\n"
                     "128x256x64x1 rcr bf16 bf16 16,16,16 epilogue=acc * x0:row:bf16 - x1:column:bf16\n"
                     "128x256x64x1 rcr bf16 bf16 16,16,16 epilogue=(-acc)");
    cr_assert_str_eq(query("SELECT layout, addend, epilogue FROM trials ORDER BY params"),
                     "rcr|1|\nrcc|0|acc * x0:column:bf16 - x1:row:bf16\nrcr|0|(-acc)");
}

Test(rows, a_gate_doubles_the_operations_and_groups_add_none) {
    jg_key key = key_with(1000);
    key.batch = 10;
    key.fusions[JG_A].is_grouped = key.fusions[JG_B].is_gated = 1;
    const jg_choice choice = choice_with(JG_MEASURED, 7);
    const jg_trial trial = {.settings = choice.winner, .time_us = choice.time_us};
    const jg_record record = {.device = &h100, .key = &key, .choice = &choice, .trials = &trial, .trial_count = 1};
    cr_assert_eq(jg_store_save(store, &record, &error), JITGEMM_OK, "%s", error.message);
    cr_assert_str_eq(query("SELECT typeof(gated), c_type IS NULL, tflops FROM choices"), "integer|1|26.214");
    cr_assert_str_eq(query("SELECT gated, grouped, tflops FROM trials"), "1|1|26.214");
}

Test(rows, every_field_is_in_the_key) {
    jg_key base = key_with(128);
    base.formats[JG_A].type = base.formats[JG_B].type = JITGEMM_F32;
    base.bias_axis = JITGEMM_PER_ROW;
    base.bias_type = JITGEMM_F32;
    cr_assert_eq(save(&h100, base, choice_with(JG_MEASURED, 1)), JITGEMM_OK);

    /* Changing any 32 bits of the key's fields to another valid value must miss, so a new field cannot be forgotten. */
    for (size_t index = 0; index < offsetof(jg_key, is_guarded) / sizeof(int32_t); ++index) {
        int32_t words[sizeof base / sizeof(int32_t)];
        memcpy(words, &base, sizeof base);
        words[index] = words[index] == 1 ? 2 : 1;
        jg_key changed;
        memcpy(&changed, words, sizeof changed);
        cr_assert_eq(found_mark(&h100, changed), 0, "word %zu", index);
    }
    cr_assert_eq(found_mark(&h100, base), 1);
}

Test(rows, twins_share_a_row_that_shows_the_first) {
    const jg_key key = key_with(128);
    const jg_key twin = jg_key_transposed(&key);
    cr_assert_eq(save(&h100, twin, choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
    cr_assert_eq(found_mark(&h100, key), 1);
    cr_assert_eq(save(&h100, key, choice_with(JG_MEASURED, 2)), JITGEMM_OK);
    cr_assert_eq(found_mark(&h100, twin), 2);
    cr_assert_str_eq(query("SELECT m, n, layout, state FROM choices"), "256|128|rcc|measured");
}

static jg_choice ranked(int rank, int mark) {
    jg_choice choice = choice_with((jg_state)(rank / 4), mark);
    choice.search = 1 + rank / 2 % 2;
    choice.effort = rank % 2 ? JITGEMM_EFFORT_EXHAUSTIVE : JITGEMM_EFFORT_QUICK;
    return choice;
}

Test(rows, rank_is_state_then_search_then_effort_then_the_first) {
    enum { RANKS = 16 };
    reopen(":memory:");
    for (int first = 0; first < RANKS; ++first) {
        for (int second = 0; second < RANKS; ++second) {
            const jg_key key = key_with(1 + first * RANKS + second);
            cr_assert(!save(&h100, key, ranked(first, 1)) && !save(&h100, key, ranked(second, 2)), "%s", error.message);
            cr_assert_eq(found_mark(&h100, key), second > first ? 2 : 1, "%d, then %d", first, second);
        }
    }
}

Test(rows, trials_go_with_their_choice) {
    const jg_key key = key_with(128);
    cr_assert(!save(&h100, key, choice_with(JG_PROVISIONAL, 1)) && !save(&h100, key, choice_with(JG_PINNED, 2)) &&
              !save(&h100, key, choice_with(JG_MEASURED, 3)));
    cr_assert_str_eq(query("SELECT json_extract(params, '$.mark') FROM candidates"), "2");

    const jg_choice lesser = choice_with(JG_ESTIMATED, 4);
    const jg_record record = {.device = &h100, .key = &key, .choice = &lesser, .writer = JG_BY_FORCING};
    cr_assert_eq(jg_store_save(store, &record, &error), JITGEMM_OK);
    cr_assert_eq(found_mark(&h100, key), 4);
    cr_assert_str_eq(query("SELECT count(*) FROM candidates"), "0");
}

Test(rows, another_gpu_of_the_architecture_lends_its_best) {
    const jg_key key = key_with(128);
    const jg_state states[] = {JG_PROVISIONAL, JG_MEASURED, JG_MEASURED};
    for (int index = 0; index < JG_COUNT(states); ++index) {
        jg_device other = h100;
        snprintf(other.name, sizeof other.name, "GPU %d", 9 - index);
        cr_assert_eq(save(&other, key, choice_with(states[index], 1 + index)), JITGEMM_OK);
    }
    jg_found found;
    cr_assert(jg_store_find_choice(store, &h200, &key, &found) && found.is_borrowed);
    cr_assert(found.choice.winner.knobs[0].value == 2 && found.choice.state == JG_ESTIMATED &&
              found.choice.time_us == 0);
    cr_assert_eq(found_mark(&a100, key), 0);

    cr_assert_eq(save(&h200, key, choice_with(JG_ESTIMATED, 4)), JITGEMM_OK);
    cr_assert_eq(found_mark(&h200, key), 4);
}

Test(rows, a_row_that_is_not_understood_is_a_miss_and_is_left_alone) {
    static const char *const edits[] = {
        "state = 'blessed'",
        "effort = 'heroic'",
        "family = ''",
        "family = 'a_family_with_a_much_longer_name'",
        "params = '{\"mark\":'",
        "params = '[1]'",
        "params = '{\"mark\":\"1; asm\"}'",
        "params = '{\"mark\":1.5}'",
        "params = '{\"mark\":4294967297}'",
        "params = '{\"a_knob_with_a_much_longer_name\":1}'",
        ("params = (WITH RECURSIVE c(i) AS (SELECT 0 UNION SELECT i + 1 FROM c WHERE i < 32)"
         " SELECT json_group_object('k' || i, i) FROM c)"),
        "fallback_family = 'portable'",
    };
    for (int edit = 0; edit < JG_COUNT(edits); ++edit) {
        const jg_key key = key_with(1 + edit);
        cr_assert_eq(save(&h100, key, choice_with(JG_ESTIMATED, 1)), JITGEMM_OK);
        char sql[256];
        snprintf(sql, sizeof sql, "UPDATE winners SET %s WHERE id = %d; SELECT * FROM trials, winners", edits[edit],
                 1 + edit);
        const char *before = query(sql);
        cr_assert(!found_mark(&h100, key) && !found_mark(&h200, key), "%s", edits[edit]);
        cr_assert_eq(save(&h100, key, choice_with(JG_PINNED, 2)), JITGEMM_UNSUPPORTED, "%s", edits[edit]);
        assert_contains(error.message, "does not understand");
        cr_assert_str_eq(query("SELECT * FROM trials, winners"), before);
    }
    cr_assert_eq(strchr(warnings(), '\n')[1], '\0', "more than one warning: %s", warnings());
}

Test(rows, a_cubin_is_found_by_recipe_architecture_and_source) {
    cr_assert(!save_cubin("image") && !save_cubin("image"));
    cr_assert(has_cubin("image"));
    cr_assert_str_eq(query("SELECT count(*) FROM kernels"), "1");

    jg_cubin_id others[3] = {cubin_with("").id, cubin_with("").id, cubin_with("").id};
    others[0].recipe.text[0] = others[1].arch[0] = others[2].source_hash[0] = 'x';
    for (int index = 0; index < JG_COUNT(others); ++index)
        cr_assert_not(jg_store_find_cubin(store, &others[index], &(jg_cubin){0}));
}

Test(rows, saving_what_is_stored_writes_nothing) {
    cr_assert(!save_cubin("image") && !save(&h100, key_with(1), choice_with(JG_MEASURED, 1)));
    size_t bytes = 0;
    const char *before = scratch_read(DATABASE, &bytes);
    cr_assert(!save_cubin("image") && !save(&h100, key_with(1), choice_with(JG_MEASURED, 2)));
    cr_assert_arr_eq(scratch_read(DATABASE, NULL), before, bytes);
}

Test(rows, a_flipped_byte_makes_a_cubin_a_miss_until_it_is_saved_again) {
    const char *image = "the bytes of a kernel";
    cr_assert_eq(save_cubin(image), JITGEMM_OK);
    size_t bytes = 0;
    char *file = scratch_read(DATABASE, &bytes);
    *(char *)memmem(file, bytes, image, strlen(image)) ^= 1;
    scratch_write(DATABASE, file, bytes);

    cr_assert_not(has_cubin(image));
    assert_contains(warnings(), "the cubin of hopper.cu STAGES=4 is damaged");
    cr_assert_eq(save_cubin(image), JITGEMM_OK);
    cr_assert(has_cubin(image));
}
