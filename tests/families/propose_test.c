/* What holds for every family and key, checked without compiling anything. */
#include "sample.h"

#include <criterion/criterion.h>

#include <math.h>
#include <string.h>

static const int architectures[] = {80, 89, 90, 100, 120};

typedef struct served_key {
    const jg_key *key;
    const jg_device *device;
    bool without_workspace;
} served_key;

static void note_if_plain(void *closure, const jg_candidate *candidate) {
    served_key *served = closure;
    served->without_workspace |= !jg_candidate_needs_workspace(candidate, served->key, served->device);
}

Test(propose, the_first_family_serves_every_key_without_workspace) {
    generator random = {1};
    jg_settings forced = {0};
    strcpy(forced.family, jg_families[0]->name);
    for (int round = 0; round < 12000; ++round) {
        const jg_key key = sample_key(&random, round % 2 ? 12 : 34);
        const jg_device device = sample_device(architectures[round % JG_COUNT(architectures)]);
        served_key served = {&key, &device, false};
        jg_error error;
        const jitgemm_status status =
            jg_propose_all(&(jg_wanted){&key, &device, .forced = &forced}, note_if_plain, &served, &error);
        if ((jg_type_is_fp8(key.formats[JG_A].type) || jg_type_is_fp8(key.formats[JG_D].type)) && device.sm < 89) {
            cr_assert(status == JITGEMM_UNSUPPORTED && strstr(error.message, "sm_89"), "%s", error.message);
            continue;
        }
        cr_assert_eq(status, JITGEMM_OK, "%s", error.message);
        cr_assert(served.without_workspace, "%s on %s", jg_key_describe(&key).text, device.arch);
    }
}

Test(propose, a_refusal_names_settings_only_if_some_were_forced) {
    const jg_device device = sample_device(80);
    const jg_format fp8 = {JITGEMM_E4M3, JITGEMM_ROW_MAJOR, 16};
    const jg_key key = {64, 64, 64, 1, .formats = {fp8, fp8, {JITGEMM_F32, JITGEMM_ROW_MAJOR, 16}}};
    jg_error error;
    cr_assert_eq(jg_propose_all(&(jg_wanted){&key, .device = &device}, NULL, NULL, &error), JITGEMM_UNSUPPORTED);
    cr_expect(strstr(error.message, "no kernel can compute 64x64x64"), "%s", error.message);
    cr_assert_eq(
        jg_propose_all(&(jg_wanted){&key, &device, .forced = &(jg_settings){.family = "portable"}}, NULL, NULL, &error),
        JITGEMM_UNSUPPORTED);
    cr_expect(strstr(error.message, "no kernel with portable can compute"), "%s", error.message);
}

static void check_candidate(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    const jg_settings settings = jg_candidate_settings(candidate);
    const jg_settings_text text = jg_settings_describe(&settings);
    const jg_key_text problem = jg_key_describe(key);
    cr_assert_null(jg_candidate_reject_reason(candidate, key, device), "%s for %s", text.text, problem.text);
    const double estimate_us = jg_candidate_estimate_us(candidate, key, device);
    cr_assert(estimate_us > 0 && isfinite(estimate_us), "%s for %s: %g us", text.text, problem.text, estimate_us);

    jg_settings parsed;
    jg_candidate restored;
    jg_error error;
    cr_assert_eq(jg_settings_parse(text.text, &parsed, &error), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(jg_candidate_from_settings(&parsed, &restored, &error), JITGEMM_OK, "%s", error.message);
    cr_assert(restored.family == candidate->family && !memcmp(restored.knobs, candidate->knobs, sizeof restored.knobs),
              "%s", text.text);
}

Test(propose, proposals_are_legal_and_survive_being_written_down) {
    generator random = {2};
    for (int index = 0; index < jg_family_count; ++index) {
        int served = 0;
        for (int round = 0; round < (served < 3 ? 5000 : 200); ++round) {
            const jg_key key = sample_key(&random, round % 4 ? 13 : 34);
            const jg_device device = sample_device(architectures[round % JG_COUNT(architectures)]);
            const candidate_sample sampled = sample_candidates(&random, jg_families[index], &key, &device);
            if (sampled.count == 0) continue;
            cr_assert(device.sm >= jg_families[index]->min_sm && device.sm <= jg_families[index]->max_sm);
            check_candidate(&sampled.any, &key, &device);
            check_candidate(&sampled.likeliest, &key, &device);
            ++served;
        }
        cr_expect_gt(served, 0, "%s proposed nothing", jg_families[index]->name);
    }
}

static void check_launch(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    const jg_key seen = jg_candidate_family_key(candidate, key);
    const jg_config config = {&seen, device, candidate->knobs + JG_PLAN_KNOBS};
    const jg_problem problem = jg_problem_packed(&seen);
    jg_launch launch = {0};
    candidate->family->outline_launch(&config, &launch);
    candidate->family->bind_launch(&config, &problem, 256, &launch);

    const int cluster_blocks = (int)jg_max(launch.cluster_blocks, 1);
    bool fits = launch.blocks > 0 && launch.threads > 0 && launch.threads <= 1024 &&
                launch.shared_bytes <= device->shared_bytes_per_block && cluster_blocks <= JG_MAX_CLUSTER_BLOCKS &&
                launch.blocks % cluster_blocks == 0;
    if (device->sm < 90) fits &= cluster_blocks == 1 && !launch.uses_pdl && launch.map_count == 0;
    for (const jg_tensor_map_request *map = launch.maps; map < launch.maps + launch.map_count; ++map) {
        const uint64_t line_bytes = (uint64_t)map->box[0] * map->element_bytes;
        fits &= (map->address | map->stride_bytes[0] | map->stride_bytes[1] | line_bytes) % 16 == 0 &&
                map->box[0] <= 256 && map->box[1] <= 256;
    }
    const jg_settings settings = jg_candidate_settings(candidate);
    cr_assert(fits, "%s for %s", jg_settings_describe(&settings).text, jg_key_describe(key).text);
}

/* The database may hold any values within the knobs' ranges, and whatever is accepted gets launched. */
Test(propose, accepted_knobs_describe_launches_within_the_device_limits) {
    generator random = {3};
    for (int round = 0; round < 300; ++round) {
        const jg_family *family = jg_families[round % jg_family_count];
        const jg_key key = sample_key(&random, 13);
        const jg_device device = sample_device(round % 3 ? 90 : 89);
        const candidate_sample sampled = sample_candidates(&random, family, &key, &device);
        if (sampled.count == 0 || key.batch * key.m * key.n > JG_LAUNCH_TILE_LIMIT) continue;

        jg_candidate candidate = sampled.any;
        candidate.knobs[JG_REPACK_A] = candidate.knobs[JG_REPACK_B] = JG_REPACK_NONE;
        for (int step = 0; step < 200; ++step) {
            if (!sample_another_knob(&random, &candidate, &key, &device)) continue;
            check_candidate(&candidate, &key, &device);
            check_launch(&candidate, &key, &device);
        }
    }
}

Test(propose, a_lone_warp_is_not_given_more_lines_than_it_can_copy) {
    const jg_device device = sample_device(80);
    const jg_key key = {4096, 4096, 4096, 1,
                        .formats = {{JITGEMM_BF16, JITGEMM_ROW_MAJOR, 16},
                                    {JITGEMM_BF16, JITGEMM_COL_MAJOR, 16},
                                    {JITGEMM_BF16, JITGEMM_ROW_MAJOR, 16}}};
    jg_settings settings;
    jg_candidate candidate;
    jg_error error;
    cr_assert_eq(
        jg_settings_parse("portable,tile_m=16,tile_n=256,warps_m=1,warps_n=1,tile_k_bytes=128", &settings, &error),
        JITGEMM_OK);
    cr_assert_eq(jg_candidate_from_settings(&settings, &candidate, &error), JITGEMM_OK, "%s", error.message);
    cr_expect_str_eq(jg_candidate_reject_reason(&candidate, &key, &device), "a thread can copy 32 lines of a tile");
}
