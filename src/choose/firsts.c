#include "choose/firsts.h"

#include <xxhash.h>

uint64_t jg_key_name(const jg_key *key, const jg_device *device) {
    return XXH3_64bits_withSeed(key, jg_key_used_bytes(key), XXH3_64bits(device->name, strlen(device->name)));
}

/* With the mutex held. The slot that has the name, or else the empty one where it belongs. */
static uint16_t *slot_of(jg_firsts *firsts, uint64_t name) {
    size_t place = name % JG_FIRSTS_SLOTS;
    while (firsts->slots[place] && firsts->entries[firsts->slots[place] - 1].name != name)
        place = (place + 1) % JG_FIRSTS_SLOTS;
    return &firsts->slots[place];
}

bool jg_firsts_find(jg_firsts *firsts, const jg_key *key, const jg_device *device, jg_first *first) {
    const uint64_t name = jg_key_name(key, device);
    pthread_mutex_lock(&firsts->mutex);
    const int number = *slot_of(firsts, name);
    if (number) *first = firsts->entries[number - 1].first;
    pthread_mutex_unlock(&firsts->mutex);
    return number != 0;
}

void jg_firsts_add(jg_firsts *firsts, const jg_key *key, const jg_device *device, jg_first *first) {
    const uint64_t name = jg_key_name(key, device);
    pthread_mutex_lock(&firsts->mutex);
    uint16_t *slot = slot_of(firsts, name);
    if (*slot) {
        *first = firsts->entries[*slot - 1].first;
    } else if (firsts->count < JG_MAX_FIRSTS) {
        firsts->entries[firsts->count].name = name;
        firsts->entries[firsts->count].first = *first;
        *slot = (uint16_t)++firsts->count;
    }
    pthread_mutex_unlock(&firsts->mutex);
}
