#include "families/families.h"

#include <string.h>

extern const jg_family jg_family_portable, jg_family_hopper, jg_family_skinny, jg_family_tiny;

const jg_family *const jg_families[] = {&jg_family_portable, &jg_family_hopper, &jg_family_skinny, &jg_family_tiny};
const int jg_family_count = JG_COUNT(jg_families);

int jg_family_place(const jg_family *family) {
    int place = 0;
    while (jg_families[place] != family) ++place;
    return place;
}

const jg_family *jg_family_named(const char *name) {
    for (int index = 0; index < jg_family_count; ++index)
        if (strcmp(jg_families[index]->name, name) == 0) return jg_families[index];
    return NULL;
}

bool jg_families_are_native(const jg_device *device) {
    for (int index = 0; index < jg_family_count; ++index)
        if (jg_families[index]->min_sm == device->sm && jg_families[index]->max_sm == device->sm) return true;
    return false;
}
