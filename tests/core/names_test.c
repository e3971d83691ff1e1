/* Things that are written as text: settings, recipes, types and devices. */
#include "core/device.h"
#include "core/recipe.h"
#include "core/settings.h"
#include "core/types.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

static jg_settings settings;
static jg_error error;

Test(settings, read_back_as_they_are_described) {
    static const char *const texts[][2] = {
        {"", ""},
        {"hopper", "hopper"},
        {"stages=-4", "stages=-4"},
        {" tile_n=128, hopper  stages=4,", "hopper,tile_n=128,stages=4"},
    };
    for (int index = 0; index < JG_COUNT(texts); ++index) {
        cr_assert_eq(jg_settings_parse(texts[index][0], &settings, &error), JITGEMM_OK, "%s", error.message);
        cr_expect_str_eq(jg_settings_describe(&settings).text, texts[index][1]);
    }
}

Test(settings, a_bad_item_is_quoted) {
    static const char *const texts[][2] = {
        {"=4", "'=4'"},
        {"stages=", "'stages='"},
        {"stages= 4", "'stages='"},
        {"stages=4x", "'stages=4x'"},
        {"stages=4294967296", "'stages=4294967296'"},
        {"hopper,portable", "'portable'"},
        {"stages=4,stages=5", "'stages'"},
        {"a_name_that_is_far_too_long=1", "'a_name_that_is_far_too_long=1'"},
    };
    for (int index = 0; index < JG_COUNT(texts); ++index) {
        cr_expect_eq(jg_settings_parse(texts[index][0], &settings, &error), JITGEMM_INVALID_ARGUMENT);
        cr_expect(strstr(error.message, texts[index][1]), "%s", error.message);
    }
}

Test(settings, the_longest_fit_and_one_more_is_refused) {
    char text[2048];
    int length = 0;
    for (int knob = 0; knob < JG_MAX_SETTINGS; ++knob)
        length += sprintf(text + length, "%s%0*d=-2147483648", knob ? "," : "", JG_NAME_BYTES - 1, knob);
    cr_assert_eq(jg_settings_parse(text, &settings, &error), JITGEMM_OK);
    cr_expect_str_eq(jg_settings_describe(&settings).text, text);
    sprintf(text + length, ",more=1");
    cr_expect_eq(jg_settings_parse(text, &settings, &error), JITGEMM_INVALID_ARGUMENT);
}

Test(recipe, names_its_source_defines_and_entry) {
    jg_recipe recipe = jg_recipe_start("hopper");
    jg_recipe_define(&recipe, "tile_m", 128);
    cr_expect_str_eq(recipe.text, "hopper.cu TILE_M=128");
    cr_expect_str_eq(jg_recipe_entry(&recipe).text, "jitgemm_hopper");
}

Test(types, names_lead_back_to_them) {
    for (jitgemm_type type = JITGEMM_F16; type <= JITGEMM_I32; ++type)
        cr_expect_eq(jg_type_named(jg_type_name(type)), type);
    cr_expect_eq(jg_type_named("BF16"), JITGEMM_BF16);
    cr_expect_eq(jg_type_named("bf1"), 0);
    cr_expect_null(jg_type_name(0));
}

Test(devices, are_known_by_name) {
    jg_device device;
    cr_assert_eq(jg_device_named("H100", &device, &error), JITGEMM_OK);
    cr_expect_str_eq(device.arch, "sm_90a");
    cr_expect_eq(device.resident_clusters[2], 66);
    cr_assert_eq(jg_device_named("l40s", &device, &error), JITGEMM_OK);
    cr_expect_str_eq(device.arch, "sm_89");
    cr_expect_eq(jg_device_named("h10", &device, &error), JITGEMM_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "'h10'") && strstr(error.message, "h100"), "%s", error.message);
}

Test(devices, an_unlisted_gpu_is_like_the_nearest_architecture_below) {
    static const struct {
        int sm;
        const char *alike;
    } cases[] = {{86, "a10"}, {100, "b200"}, {103, "b200"}, {120, "rtx5090"}, {121, "rtx5090"}, {130, "rtx5090"}};
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        jg_device unlisted = {.name = "A new GPU", .sm = cases[index].sm, .sm_count = 50}, alike;
        jg_device_complete(&unlisted);
        cr_assert_eq(jg_device_named(cases[index].alike, &alike, &error), JITGEMM_OK);
        cr_expect_eq(unlisted.sm_flops_per_us, alike.sm_flops_per_us, "sm_%d", unlisted.sm);
    }
    jg_device stored;
    cr_assert(jg_device_of_stored("A new GPU", "sm_103", &stored));
    cr_expect(stored.sm == 103 && stored.shared_bytes_per_sm == 228 * 1024);
    cr_expect_not(jg_device_of_stored("A new GPU", "sm_90", &stored) ||
                  jg_device_of_stored("An old GPU", "sm_75", &stored));
}
