#include "core/recipe.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

jg_recipe jg_recipe_start(const char *name) {
    jg_recipe recipe = {0};
    snprintf(recipe.text, sizeof recipe.text, "%s.cu", name);
    return recipe;
}

void jg_recipe_define(jg_recipe *recipe, const char *name, int value) {
    char *end = strchr(recipe->text, '\0');
    const size_t room = (size_t)(recipe->text + sizeof recipe->text - end);
    assert(strlen(name) + sizeof " =-2147483648" <= room);
    snprintf(end, room, " %s=%d", name, value);
    for (; *end; ++end) /* not toupper, which follows the host program's locale */
        if (*end >= 'a' && *end <= 'z') *end = (char)(*end - 'a' + 'A');
}

jg_entry_name jg_recipe_entry(const jg_recipe *recipe) {
    jg_entry_name entry;
    snprintf(entry.text, sizeof entry.text, "jitgemm_%.*s", (int)strcspn(recipe->text, "."), recipe->text);
    return entry;
}
