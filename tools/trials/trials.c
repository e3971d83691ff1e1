#include "trials/trials.h"

#include "core/printable.h"
#include "core/support.h"
#include "shapes/cells.h"
#include "shapes/table.h"

#include <stdlib.h>
#include <string.h>

/* The columns after the key's. */
enum { DEVICE, ARCH, TIME_US, KERNEL, CELLS };
static const char *const names[CELLS] = {"device", "arch", "time_us", "kernel"};

jitgemm_status jg_trials_device(const char *name, const char *arch, jg_device *device, jg_error *error) {
    if (jg_device_of_stored(name, arch, device) && strcmp(device->name, name) == 0) return JITGEMM_OK;
    return JG_INVALID(error, "src/core/device.c does not list the GPU \"%s\" (%s)", name, arch);
}

/* ---- Writing ---- */

void jg_trials_write_header(FILE *file) {
    jg_key_write_header(file, JG_ALL_KEY_COLUMNS);
    for (int column = 0; column < CELLS; ++column) fprintf(file, ",%s", names[column]);
    fputc('\n', file);
}

/* Four digits are finer than a race can tell, and further ones would not compress. */
void jg_trials_write_row(FILE *file, const jg_key *key, const jg_device *device, const jg_settings *settings,
                         double time_us) {
    jg_key_write_cells(file, key, JG_ALL_KEY_COLUMNS);
    fprintf(file, ",%s,%s,%.4g,\"%s\"\n", device->name, device->arch, time_us, jg_settings_describe(settings).text);
}

/* ---- Reading ---- */

typedef struct reader {
    jg_trials *trials;
    jg_table table;
    int skipped_count;
    int64_t first_skipped_line;
    jg_error first_skipped_cause;
} reader;

/* Gives an array room for one more item, by doubling it whenever `count` is a power of two. NULL leaves it as it was.
 */
static void *with_room(void *items, int count, size_t item_bytes) {
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * (size_t)count : 1, item_bytes);
}

/* NULL without memory. The search starts at the end, since a problem's rows come together. */
static jg_timed_problem *find_or_add_problem(jg_trials *trials, const jg_key *key, const jg_device *device) {
    for (int index = trials->problem_count - 1; index >= 0; --index) {
        jg_timed_problem *known = &trials->problems[index];
        if (jg_key_compare(&known->key, key) == 0 && strcmp(known->device.name, device->name) == 0) return known;
    }
    jg_timed_problem *problems = with_room(trials->problems, trials->problem_count, sizeof *problems);
    if (!problems) return NULL;
    trials->problems = problems;
    problems[trials->problem_count] = (jg_timed_problem){.key = *key, .device = *device};
    return &problems[trials->problem_count++];
}

static jitgemm_status add_trial(jg_trials *trials, const jg_key *key, const jg_device *device,
                                const jg_timed_candidate *trial, jg_error *error) {
    jg_timed_problem *problem = find_or_add_problem(trials, key, device);
    jg_timed_candidate *grown = problem ? with_room(problem->trials, problem->trial_count, sizeof *grown) : NULL;
    if (!grown) return JG_FAIL_HOST_MEMORY(error);
    problem->trials = grown;
    problem->trials[problem->trial_count++] = *trial;
    return JITGEMM_OK;
}

static jitgemm_status read_key(const jg_row *row, jg_key *canonical, jg_error *error) {
    jg_key key;
    JG_TRY(jg_row_stored_key(row, &key, error));
    if (jg_validate_support(&key, error) != JITGEMM_OK) return JITGEMM_INVALID_ARGUMENT;
    if (jg_key_is_empty(&key) || key.k == 0) return JG_INVALID(error, "the problem has nothing to multiply");
    *canonical = jg_key_canonical(&key);
    return JITGEMM_OK;
}

static jitgemm_status find_candidate(const jg_settings *settings, const jg_key *key, const jg_device *device,
                                     jg_candidate *candidate, jg_error *error) {
    JG_TRY(jg_candidate_from_settings(settings, candidate, error));
    const char *reason = jg_candidate_reject_reason(candidate, key, device);
    return reason ? JG_UNSUPPORTED(error, "%s", reason) : JITGEMM_OK;
}

static jitgemm_status read_row(reader *self, jg_error *error) {
    const char *const *cells = self->table.further_cells;
    for (int column = 0; column < CELLS; ++column)
        if (!cells[column]) return JG_INVALID(error, "%s is missing", names[column]);
    jg_key key;
    jg_device device;
    jg_settings settings;
    jg_timed_candidate trial;
    JG_TRY(read_key(&self->table.row, &key, error));
    JG_TRY(jg_trials_device(cells[DEVICE], cells[ARCH], &device, error));
    JG_TRY(jg_settings_parse(cells[KERNEL], &settings, error));
    if (!jg_cell_real_number(cells[TIME_US], self->table.row.comma_groups, &trial.time_us) || trial.time_us <= 0)
        return jg_cell_refuse(names[TIME_US], cells[TIME_US], "a positive number", error);

    if (find_candidate(&settings, &key, &device, &trial.candidate, error) == JITGEMM_OK)
        return add_trial(self->trials, &key, &device, &trial, error);
    if (self->skipped_count++ == 0) {
        self->first_skipped_line = self->table.records->first_line_number;
        self->first_skipped_cause = *error;
    }
    return JITGEMM_OK;
}

static jitgemm_status read_lines(void *closure, jg_records *records, jg_error *error) {
    reader *self = closure;
    self->table.records = records;
    bool is_header;
    JG_TRY(jg_records_read_line(records, error));
    JG_TRY(jg_table_try_header(&self->table, &is_header, error));
    if (!is_header) return JG_INVALID(error, "not a file of trials, which starts with a header that names its columns");
    for (;;) {
        bool has_row;
        JG_TRY(jg_records_read_line(records, error));
        if (!records->line[0]) break;
        JG_TRY(jg_table_read_row(&self->table, &has_row, error));
        if (has_row) JG_TRY(read_row(self, error));
    }
    if (self->skipped_count)
        jg_records_warn(records, self->first_skipped_line, "skipping %d trial%s that this version cannot run; here %s",
                        JG_COUNTED(self->skipped_count), self->first_skipped_cause.message);
    return JITGEMM_OK;
}

static int by_time(const void *left, const void *right) {
    const jg_timed_candidate *first = left, *second = right;
    return (first->time_us > second->time_us) - (first->time_us < second->time_us);
}

jitgemm_status jg_trials_read(const char *path, jg_trials *trials, jg_error *error) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    *trials = (jg_trials){0};
    reader self = {trials,
                   .table = {.further_names = names, .further_count = CELLS, .fixed_columns = JG_ALL_KEY_COLUMNS}};
    JG_TRY(jg_records_read_file(path, &logger, read_lines, &self, error));
    if (!trials->problem_count) return JG_INVALID(error, "%s has no usable trial", jg_printable("%s", path).text);
    for (jg_timed_problem *problem = trials->problems; problem < trials->problems + trials->problem_count; ++problem)
        qsort(problem->trials, (size_t)problem->trial_count, sizeof *problem->trials, by_time);
    return JITGEMM_OK;
}

void jg_trials_free(jg_trials *trials) {
    for (int index = 0; index < trials->problem_count; ++index) free(trials->problems[index].trials);
    free(trials->problems);
    *trials = (jg_trials){0};
}
