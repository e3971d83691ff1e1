/* jitgemm-dump-trials: prints the timed trials of tuning databases as a file of trials. */
#include "core/printable.h"
#include "shapes/row.h"
#include "store/catalog.h"
#include "trials/trials.h"
#include "tune/tuner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_BAD_USAGE = 2 };

typedef struct dumper {
    jg_catalog *catalog;
    int problem_count, trial_count;
} dumper;

/* Fails, saying why, unless the entry's times are fit to learn from. */
static jitgemm_status check_entry(const jg_entry *entry, jg_device *device, jg_error *error) {
    const jg_choice *choice = &entry->ranked.choice;
    if (!entry->has_key) return JG_UNSUPPORTED(error, "this version cannot read the row");
    if (choice->state == JG_PROVISIONAL) return JG_UNSUPPORTED(error, "it was timed beside other work");
    if (choice->search < JG_OLDEST_CURRENT_SEARCH) return JG_UNSUPPORTED(error, "it was timed by an outdated search");
    return jg_trials_device(entry->device, entry->arch, device, error);
}

static jitgemm_status dump_entry(void *closure, const jg_entry *entry, jg_error *error) {
    dumper *self = closure;
    if (entry->ranked.choice.state == JG_ESTIMATED) return JITGEMM_OK;
    jg_device device;
    if (check_entry(entry, &device, error) != JITGEMM_OK) {
        fprintf(stderr, "%s\n", jg_printable("leaving out %s: %s", entry->problem, error->message).text);
        return JITGEMM_OK;
    }

    const jg_key key = jg_key_canonical(&entry->key);
    jg_trial *trials;
    int count, written = 0;
    const jitgemm_status status = jg_catalog_trials(self->catalog, entry, &trials, &count, error);
    for (int index = 0; status == JITGEMM_OK && index < count; ++index) {
        if (trials[index].time_us <= 0 || trials[index].dropped[0]) continue;
        jg_trials_write_row(stdout, &key, &device, &trials[index].settings, trials[index].time_us);
        ++written;
    }
    free(trials);
    self->trial_count += written;
    self->problem_count += written > 0;
    return status;
}

static bool read_key(const char *const *cells, jg_key *key) {
    jg_error ignored;
    return jg_shapes_read_key(cells, key, &ignored) == JITGEMM_OK;
}

static jitgemm_status dump_databases(char *const *paths, int count, jg_error *error) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    const jg_catalog_options options = {.read_key = read_key, .logger = &logger}; /* only edits need a judge */
    dumper self = {0};
    jg_trials_write_header(stdout);
    for (int index = 0; index < count; ++index) {
        JG_TRY(jg_catalog_open(paths[index], JG_CATALOG_SNAPSHOT, &options, &self.catalog, error));
        const jitgemm_status status = jg_catalog_visit_choices(self.catalog, NULL, dump_entry, &self, error);
        JG_TRY(jg_catalog_close(self.catalog, status, error));
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return JG_UNSUPPORTED(error, "cannot write the output: %s", strerror(errno));
    if (!self.trial_count)
        return JG_UNSUPPORTED(error, "there is no measured trial; scripts/collect-trials makes some");
    fprintf(stderr, "%d trial%s of %d problem%s\n", JG_COUNTED(self.trial_count), JG_COUNTED(self.problem_count));
    return JITGEMM_OK;
}

int main(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        fputs("Usage: jitgemm-dump-trials DATABASE...\nPrints the measured trials of tuning databases as CSV.\n",
              stderr);
        return EXIT_BAD_USAGE;
    }
    jg_error error;
    if (dump_databases(argv + 1, argc - 1, &error) == JITGEMM_OK) return EXIT_SUCCESS;
    fputs("jitgemm-dump-trials: ", stderr);
    jg_printable_lines(stderr, error.message, "");
    return EXIT_FAILURE;
}
