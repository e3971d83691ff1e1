#include "store/backlog.h"

#include <stdlib.h>
#include <string.h>

static size_t bytes_to_keep(const jg_record *record) {
    size_t bytes = sizeof(jg_kept_record) + (size_t)record->trial_count * sizeof(jg_trial);
    for (int index = 0; index < record->cubin_count; ++index)
        bytes += sizeof(jg_cubin) + record->cubins[index].image_bytes;
    return bytes;
}

static jg_kept_record *copy_record(const jg_record *record, size_t bytes) {
    jg_kept_record *kept = malloc(bytes);
    if (!kept) return NULL;
    *kept = (jg_kept_record){.record = *record, .bytes = bytes};
    if (record->choice) {
        kept->device = *record->device;
        kept->key = *record->key;
        kept->choice = *record->choice;
        kept->record.device = &kept->device;
        kept->record.key = &kept->key;
        kept->record.choice = &kept->choice;
    }

    jg_trial *trials = (jg_trial *)(kept->cubins + record->cubin_count);
    for (int index = 0; index < record->trial_count; ++index) trials[index] = record->trials[index];
    kept->record.trials = trials;

    void *image = trials + record->trial_count;
    for (int index = 0; index < record->cubin_count; ++index) {
        const jg_cubin *cubin = &record->cubins[index];
        kept->cubins[index] = *cubin;
        kept->cubins[index].image = image;
        image = mempcpy(image, cubin->image, cubin->image_bytes);
    }
    kept->record.cubins = kept->cubins;
    return kept;
}

void jg_backlog_keep(jg_backlog *backlog, const jg_record *record) {
    const size_t bytes = bytes_to_keep(record);
    pthread_mutex_lock(&backlog->mutex);
    size_t total_bytes = bytes;
    jg_kept_record **end = &backlog->first;
    for (; *end; end = &(*end)->next) total_bytes += (*end)->bytes;
    if (total_bytes <= JG_BACKLOG_LIMIT_BYTES) *end = copy_record(record, bytes);
    pthread_mutex_unlock(&backlog->mutex);
}

jg_kept_record *jg_backlog_take(jg_backlog *backlog) {
    pthread_mutex_lock(&backlog->mutex);
    jg_kept_record *list = backlog->first;
    backlog->first = NULL;
    pthread_mutex_unlock(&backlog->mutex);
    return list;
}

void jg_backlog_put_back(jg_backlog *backlog, jg_kept_record *list) {
    jg_kept_record **end = &list;
    while (*end) end = &(*end)->next;
    pthread_mutex_lock(&backlog->mutex);
    *end = backlog->first;
    backlog->first = list;
    pthread_mutex_unlock(&backlog->mutex);
}

void jg_backlog_free(jg_kept_record *list) {
    while (list) {
        jg_kept_record *next = list->next;
        free(list);
        list = next;
    }
}
