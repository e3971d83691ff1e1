#include "choose/recipes.h"

#include <string.h>

static int list_if_legal(const jg_settings *settings, const jg_key *key, const jg_device *device, jg_recipe *recipes) {
    jg_candidate candidate;
    return jg_settings_are_legal(settings, key, device, &candidate) ? jg_candidate_recipes(&candidate, key, recipes)
                                                                    : 0;
}

/* The alignment that an operand has without padding, at an aligned address. */
static int unpadded_align_bytes(jg_key key, jg_operand operand) {
    key.formats[operand].align_bytes = 1;
    jg_storage storage = jg_problem_packed(&key).storage[operand];
    storage.address = 0;
    return jg_storage_align_bytes(&key, operand, &storage);
}

/* Alignments are compiled in, so without a kernel of its own the size across one could not be served where nothing may
 * be compiled. */
static int list_across_one(const jg_settings *winner, const jg_key *key, jg_size size, const jg_device *device,
                           jg_recipe *recipes) {
    jg_key other = *key;
    if (!jg_key_cross_one(&other, size)) return 0;
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        if (key->formats[operand].align_bytes == unpadded_align_bytes(*key, operand))
            other.formats[operand].align_bytes = unpadded_align_bytes(other, operand);
    const bool is_alike = memcmp(other.formats, key->formats, sizeof key->formats) == 0;
    return is_alike ? 0 : list_if_legal(winner, &other, device, recipes);
}

int jg_choice_recipes(const jg_choice *choice, const jg_key *key, const jg_device *device, jg_purpose purposes,
                      jg_recipe *recipes) {
    const jg_key canonical = jg_key_canonical(key);
    int count = 0;
    if (purposes & JG_FOR_ZERO_ALPHA || (purposes & JG_FOR_WINNER && key->k == 0)) {
        jg_key zero = canonical;
        zero.k = 0;
        count += jg_candidate_recipes(NULL, &zero, recipes);
    }
    if (purposes & JG_FOR_WINNER) count += list_if_legal(&choice->winner, &canonical, device, recipes + count);
    if (purposes & JG_FOR_FALLBACK) count += list_if_legal(&choice->fallback, &canonical, device, recipes + count);
    for (jg_size size = JG_M; size <= JG_N && purposes & JG_FOR_NEIGHBOURS; ++size)
        count += list_across_one(&choice->winner, &canonical, size, device, recipes + count);
    for (jg_helper helper = 0; helper < JG_HELPERS && purposes & JG_FOR_HELPERS; ++helper)
        if (jg_helper_goes_with(helper, key)) recipes[count++] = jg_helper_recipe(helper, device);
    if (purposes & JG_FOR_TUNING) {
        jg_search_tool_recipes(&canonical, recipes + count);
        count += JG_TOOL_KERNELS;
    }
    return count;
}
