/* Which of the proposals get to race. */
#include "families/families.h"
#include "fixture.h"
#include "tune/shortlist.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

enum { KERNELS = 8, PICKS = 24 };

/* Infinity where the family proposes nothing. */
static double best_estimate_us(const jg_family *family, const jg_key *key, const jg_device *gpu) {
    jg_settings forced = {0};
    jg_shortlist *own = NULL;
    jg_error error;
    snprintf(forced.family, sizeof forced.family, "%s", family->name);
    if (jg_shortlist_create(key, gpu, &forced, &own, &error) != JITGEMM_OK) return INFINITY;
    const double estimate_us = jg_shortlist_best_us(own);
    jg_shortlist_destroy(own);
    return estimate_us;
}

static int count_kernels(const jg_candidate *picks, int count, const jg_key *key) {
    static jg_recipe recipes[PICKS];
    int kernels = 0;
    for (int index = 0; index < count; ++index) {
        jg_candidate_recipe(&picks[index], key, JG_FAMILY_KERNEL, &recipes[index]);
        int first = 0;
        while (strcmp(recipes[first].text, recipes[index].text) != 0) ++first;
        kernels += first == index;
    }
    return kernels;
}

Test(shortlist, each_specialised_family_near_the_best_estimate_gets_places_within_the_budget) {
    jg_device h100;
    jg_error error;
    MUST(jg_device_named("h100", &h100, &error));
    for (int64_t rows = 1; rows <= 64; rows *= 8) {
        jg_key key = usual_key();
        key.m = rows, key.n = key.k = 4096;
        jg_shortlist *list = NULL;
        jg_candidate picks[PICKS];
        MUST(jg_shortlist_create(&key, &h100, &(jg_settings){0}, &list, &error));
        const double best_us = jg_shortlist_best_us(list);
        const int count = jg_shortlist_take(list, KERNELS, PICKS, picks);
        cr_expect_float_eq(jg_candidate_estimate_us(&picks[0], &key, &h100), best_us, 1e-6);
        cr_expect_leq(count_kernels(picks, count, &key), KERNELS);
        for (int index = 1; index < jg_family_count; ++index) {
            const jg_family *family = jg_families[index];
            int places = 0;
            for (int pick = 0; pick < count; ++pick) places += picks[pick].family == family;
            if (best_estimate_us(family, &key, &h100) < 1.5 * best_us)
                cr_expect_geq(places, 3, "%s at m = %d", family->name, (int)rows);
        }
        jg_shortlist_destroy(list);
    }
}
