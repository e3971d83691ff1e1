#include "choose/recipes.h"

#include "plan/finish.h"
#include "tune/check.h"
#include "tune/distribution.h"

bool jg_settings_are_legal(const jg_settings *settings, const jg_key *key, const jg_device *device,
                           jg_candidate *candidate) {
    jg_error ignored;
    return settings->family[0] && jg_candidate_from_settings(settings, candidate, &ignored) == JITGEMM_OK &&
           !jg_candidate_reject_reason(candidate, key, device);
}

int jg_choice_recipes(const jg_choice *choice, const jg_key *key, const jg_device *device,
                      jg_recipe recipes[JG_MAX_CHOICE_RECIPES]) {
    const jg_key canonical = jg_key_canonical(key);
    int count = 0;
    jg_candidate candidate;
    recipes[count++] = jg_finish_recipe(&canonical);
    if (jg_settings_are_legal(&choice->winner, &canonical, device, &candidate))
        count += jg_candidate_recipes(&candidate, &canonical, recipes + count);
    if (jg_settings_are_legal(&choice->fallback, &canonical, device, &candidate))
        count += jg_candidate_recipes(&candidate, &canonical, recipes + count);
    recipes[count++] = jg_fill_recipe();
    recipes[count++] = jg_check_recipe(&canonical);
    return count;
}
