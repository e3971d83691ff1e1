/* jitgemm-bench: shape lists beside their peers, and beside another build. */
#include "core/validate.h"
#include "plan/emulation.h"
#include "report.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: jitgemm-bench [OPTION]... FILE|MxNxK...\n"
    "Times each shape with jitgemm and with its peer, and checks both results. The peer is cuBLASLt or cuBLAS, or for\n"
    "an epilogue program jitgemm's plain product plus the time of the program's extra bytes.\n"
    "\n"
    "  --db FILE          the tuning database\n"
    "  --csv FILE         write a row for each shape and run\n"
    "  --suite A,B        only rows with one of these in their suite column\n"
    "  --effort EFFORT    quick, default or exhaustive\n"
    "  --force SETTINGS   a family, knobs or both, as in hopper,tile_n=128\n"
    "  --runs N           go through the list N times and report medians (default 1)\n"
    "  --spaced           put a small plain kernel before each call, and take its time off every side\n"
    "  --both-ways        time each shape back to back, and then spaced\n"
    "  --eager            also time each shape outside any graph\n"
    "  --long-calls-once  time a call of over 0.5 ms only in the first of those ways\n"
    "  --against LIBRARY  also race another build's libjitgemm.so, at the same effort and with nothing forced\n"
    "  --against-db FILE  that build's own tuning database\n"
    "  --preload LIBRARY  race a libjitgemm_cublas.so in that build's place, with the options of its variables\n"
    "  --help             print this text\n";

typedef struct request {
    jitgemm_options options;
    const char *csv_path, *suites, *other_library, *other_db, *preload_library;
    int runs;
    bool help, spaced, both_ways, eager, long_calls_once;
    row *rows;
    int row_count;
    jg_column_set columns; /* that some row uses */
} request;

/* ---- Arguments ---- */

static jitgemm_status read_option(request *asked, int option, const char *value, jg_error *error) {
    switch (option) {
    case 'd': asked->options.db = value; break;
    case 'c': asked->csv_path = value; break;
    case 's': asked->suites = value; break;
    case 'f': asked->options.force = value; break;
    case 'a': asked->other_library = value; break;
    case 'b': asked->other_db = value; break;
    case 'l': asked->preload_library = value; break;
    case 'p': asked->spaced = true; break;
    case 'w': asked->both_ways = true; break;
    case 'g': asked->eager = true; break;
    case 'o': asked->long_calls_once = true; break;
    case 'h': asked->help = true; break;
    case 'e':
        asked->options.effort = jg_effort_named(value);
        if (asked->options.effort) break;
        return JG_INVALID(error, "--effort '%s': use quick, default or exhaustive", value);
    case 'r': {
        char *end = NULL;
        const long runs = strtol(value, &end, 10);
        if (*end || runs < 1 || runs > MAX_RUNS)
            return JG_INVALID(error, "--runs '%s': use a number from 1 to %d", value, MAX_RUNS);
        asked->runs = (int)runs;
        break;
    }
    default: return JG_INVALID(error, "see --help for the options");
    }
    return JITGEMM_OK;
}

static bool list_has(const char *list, const char *name) {
    for (;;) {
        const size_t length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0) return true;
        if (!list[length]) return false;
        list += length + 1;
    }
}

static jitgemm_status select_rows(request *asked, const jg_shapes *shapes, jg_error *error) {
    if (shapes->count == 0) return JG_INVALID(error, "no shapes were given; see --help");
    asked->rows = calloc((size_t)shapes->count, sizeof *asked->rows);
    if (!asked->rows) return JG_FAIL_HOST_MEMORY(error);
    for (const jg_shape *shape = shapes->items; shape < shapes->items + shapes->count; ++shape) {
        if (asked->suites && !list_has(asked->suites, shape->label)) continue;
        const bool skipped =
            jg_key_operations(&shape->key) == 0 || jg_validate_support(&shape->key, error) != JITGEMM_OK;
        asked->rows[asked->row_count++] = (row){.shape = *shape, .skipped = skipped};
        asked->columns |= jg_key_columns_in_use(&shape->key);
    }
    if (asked->row_count > 0) return JITGEMM_OK;
    return JG_INVALID(error, "--suite '%s' matches no row", asked->suites);
}

static jitgemm_status read_arguments(int count, char **arguments, request *asked, jg_error *error) {
    static const struct option options[] = {
        {"db", required_argument, NULL, 'd'},
        {"csv", required_argument, NULL, 'c'},
        {"suite", required_argument, NULL, 's'},
        {"effort", required_argument, NULL, 'e'},
        {"force", required_argument, NULL, 'f'},
        {"runs", required_argument, NULL, 'r'},
        {"against", required_argument, NULL, 'a'},
        {"against-db", required_argument, NULL, 'b'},
        {"preload", required_argument, NULL, 'l'},
        {"spaced", no_argument, NULL, 'p'},
        {"both-ways", no_argument, NULL, 'w'},
        {"eager", no_argument, NULL, 'g'},
        {"long-calls-once", no_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option = 0; (option = getopt_long(count, arguments, "", options, NULL)) != -1;)
        JG_TRY(read_option(asked, option, optarg, error));
    if (asked->help) return JITGEMM_OK;
    if (!asked->other_library != !asked->other_db)
        return JG_INVALID(error, "--against and --against-db go together, since each build needs its own database");
    if (asked->other_library && asked->preload_library)
        return JG_INVALID(
            error, "--against and --preload cannot go together, since the preload library would open the other build");

    const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    jg_shapes shapes = {.logger = &logger, .label_column = "suite"};
    jitgemm_status status = JITGEMM_OK;
    for (char **text = arguments + optind; *text && status == JITGEMM_OK; ++text)
        status = jg_shapes_is_sizes(*text) ? jg_shapes_parse(&shapes, *text, NULL, error)
                                           : jg_shapes_read(&shapes, *text, NULL, error);
    if (status == JITGEMM_OK) status = select_rows(asked, &shapes, error);
    jg_shapes_free(&shapes);
    return status;
}

/* ---- Running ---- */

static jitgemm_status load_other_build(bench *self, const request *asked, jg_error *error) {
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.db = asked->other_db;
    options.effort = asked->options.effort;
    return build_load(&self->other, asked->other_library, &options, error);
}

static jitgemm_status open_spacer(bench *self, jg_error *error) {
    JG_TRY(jg_memory_allocate(jg_spacer_bytes(0), &self->spacer.memory, error));
    return jg_spacer_load(&self->spacer, jg_runtime_kernels(self->ours.runtime), &self->stream, error);
}

/* Emulation can use more than the peer's workspace. */
static jitgemm_status lend_workspace(bench *self, const request *asked, jg_error *error) {
    int64_t bytes = LT_WORKSPACE_BYTES;
    for (const row *entry = asked->rows; entry < asked->rows + asked->row_count; ++entry) {
        const jg_key key = jg_key_canonical(&entry->shape.key);
        if (!entry->skipped && !jg_emulation_reject_reason(&key))
            bytes = jg_max(bytes, jg_emulation_bytes(&key, jg_emulation_largest_part(&key)));
    }
    if (bytes > LT_WORKSPACE_BYTES) JG_TRY(jg_memory_allocate(bytes, &self->large_workspace, error));
    self->ours.workspace = self->other.workspace = self->large_workspace ? self->large_workspace : self->lt.workspace;
    self->ours.workspace_bytes = self->other.workspace_bytes = bytes;
    return JITGEMM_OK;
}

static jitgemm_status open_bench(bench *self, const request *asked, jg_error *error) {
    self->is_timed[BACK_TO_BACK] = !asked->spaced || asked->both_ways;
    self->is_timed[SPACED] = asked->spaced || asked->both_ways;
    self->is_timed[EAGER] = asked->eager;
    self->times_long_calls_once = asked->long_calls_once;
    if (asked->other_library) JG_TRY(load_other_build(self, asked, error));
    self->ours = build_linked(&asked->options);
    JG_TRY(build_open(&self->ours, error));
    jg_runtime_tune_every_size(self->ours.runtime);
    jg_stream legacy;
    JG_TRY(jg_gpu_use_first_device(error));
    JG_TRY(jg_gpu_enter(jg_runtime_gpu(self->ours.runtime), NULL, 0, &legacy, error));
    JG_TRY(jg_stream_create(legacy.context, &self->stream, error));
    if (self->is_timed[SPACED]) JG_TRY(open_spacer(self, error));
    JG_TRY(lt_open(&self->lt, error));
    JG_TRY(lend_workspace(self, asked, error));
    if (asked->preload_library)
        JG_TRY(preloaded_open(&self->preloaded, asked->preload_library, &self->lt, self->ours.workspace,
                              self->ours.workspace_bytes, &self->stream, error));

    int64_t arena_bytes = 0;
    for (const row *entry = asked->rows; entry < asked->rows + asked->row_count; ++entry)
        if (!entry->skipped) arena_bytes = jg_max(arena_bytes, race_lay_out(&entry->shape.key).bytes);
    return jg_memory_allocate(arena_bytes, &self->arena, error);
}

static void close_bench(bench *self) {
    preloaded_close(&self->preloaded);
    jg_stream_destroy(&self->stream);
    jg_memory_free(self->arena);
    jg_memory_free(self->large_workspace);
    jg_spacer_release(&self->spacer);
    jg_memory_free(self->spacer.memory);
    lt_close(&self->lt);
    build_close(&self->ours);
}

/* Returns how many shapes failed or gave a wrong result. */
static int run_once(bench *self, const request *asked, int run, FILE *csv) {
    int failures = 0;
    for (row *entry = asked->rows; entry < asked->rows + asked->row_count; ++entry) {
        if (entry->skipped) continue;
        measurement results[WAYS];
        jg_error cause;
        if (measure(self, &entry->shape.key, results, &cause) != JITGEMM_OK) {
            fprintf(stderr, "jitgemm-bench: FAILED %s: %s\n", jg_key_describe(&entry->shape.key).text, cause.message);
            ++failures;
            entry->skipped = true;
            continue;
        }
        if (run == 0) entry->first_call_ms = results[0].first_call_ms;
        for (const measurement *result = results; result < results + WAYS; ++result) {
            if (!result->is_timed) continue;
            for (rival which = 0; which < RIVALS; ++which)
                entry->ratios[result->way][which][run] = measurement_ratio(result, which);
            failures += result->fault[0] != '\0';
            report_shape(&entry->shape, result);
            if (csv)
                report_csv_row(csv, asked->columns, &entry->shape, run, jg_context_device(self->stream.context),
                               result);
        }
    }
    return failures;
}

static jitgemm_status run_all(bench *self, const request *asked, FILE *csv, jg_error *error) {
    report_heading(jg_context_device(self->stream.context));
    if (csv) report_csv_heading(csv, asked->columns);
    int failures = 0;
    for (int run = 0; run < asked->runs; ++run) failures += run_once(self, asked, run, csv);
    JG_TRY(report_summary(asked->rows, asked->row_count, asked->runs, error));
    return failures == 0
               ? JITGEMM_OK
               : JG_FAIL(error, JITGEMM_DEVICE_ERROR, "%d measurements failed or gave a wrong result", failures);
}

static jitgemm_status run_to_file(bench *self, const request *asked, jg_error *error) {
    if (!asked->csv_path) return run_all(self, asked, NULL, error);
    FILE *csv = fopen(asked->csv_path, "w");
    if (!csv) return JG_INVALID(error, "cannot write %s: %s", asked->csv_path, strerror(errno));
    const jitgemm_status status = run_all(self, asked, csv, error);
    const bool incomplete = ferror(csv);
    if ((fclose(csv) != 0 || incomplete) && status == JITGEMM_OK)
        return JG_FAIL(error, JITGEMM_DEVICE_ERROR, "cannot write all of %s", asked->csv_path);
    return status;
}

int main(int count, char **arguments) {
    request asked = {.options = JITGEMM_OPTIONS_INIT, .runs = 1};
    bench self = {0};
    jg_error error;
    jitgemm_status status = read_arguments(count, arguments, &asked, &error);
    if (status == JITGEMM_OK && asked.help) {
        fputs(usage, stdout);
    } else if (status == JITGEMM_OK) {
        status = open_bench(&self, &asked, &error);
        if (status == JITGEMM_OK) status = run_to_file(&self, &asked, &error);
    }
    close_bench(&self);
    free(asked.rows);

    if (status == JITGEMM_OK) return EXIT_SUCCESS;
    fprintf(stderr, "jitgemm-bench: %s\n", error.message);
    return status == JITGEMM_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}
