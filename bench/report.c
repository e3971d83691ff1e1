#include "report.h"

#include "core/columns.h"
#include "core/median.h"

#include <csv.h>
#include <math.h>
#include <string.h>

static const char *const way_names[WAYS] = {"back-to-back", "spaced", "eager"};

void report_heading(const jg_device *device) {
    printf("%s, jitgemm %s, cuBLASLt %zu. Times of one call in us; a ratio is the time to its left over jitgemm's.\n",
           device->name, jitgemm_version(), cublasLtGetVersion());
    printf("%-12s %-12s %9s %9s %9s %9s %6s %9s %6s %8s %8s  %s\n", "suite", "calls", "floor", "jitgemm", "peer 1st",
           "peer best", "ratio", "other", "ratio", "first ms", "compiled", "shape | kernel | best peer");
}

typedef struct figure {
    char text[32];
} figure;

/* A time or ratio of a rival, which is 0 if the rival is absent. */
static figure rival_figure(double value, int decimals, const char *absent) {
    figure written;
    if (value > 0)
        snprintf(written.text, sizeof written.text, "%.*f", decimals, value);
    else
        snprintf(written.text, sizeof written.text, "%s", absent);
    return written;
}

void report_shape(const jg_shape *shape, const measurement *result) {
    printf("%-12s %-12s %9.2f %9.2f %9s %9s %6s %9s %6s %8.1f %8d  %s | %s | %s\n", shape->label,
           way_names[result->way], result->floor_us, result->time_us,
           rival_figure(result->rivals_us[PEER_FIRST], 2, "-").text,
           rival_figure(result->rivals_us[PEER_BEST], 2, "-").text,
           rival_figure(measurement_ratio(result, PEER_BEST), 3, "-").text,
           rival_figure(result->rivals_us[OTHER_BUILD], 2, "-").text,
           rival_figure(measurement_ratio(result, OTHER_BUILD), 3, "-").text, result->first_call_ms,
           result->outcome.compiled_kernels, jg_key_describe(&shape->key).text,
           jg_settings_describe(&result->outcome.choice.winner).text, result->peer_name);
    if (result->fault[0]) printf("WRONG RESULT from %s\n", result->fault);
    fflush(stdout);
}

/* ---- CSV ---- */

void report_csv_heading(FILE *file, jg_column_set columns) {
    fputs("suite,", file);
    jg_key_write_header(file, columns);
    fputs(",run,calls,spacer_us,floor_us,cublas_us,cublas_best_us,jitgemm_us,ratio,extra_bytes_us,other_us,other_ratio,"
          "first_call_ms,compiled,timed,state,kernel,peer,device,check\n",
          file);
}

static void write_text(FILE *file, const char *text, char after) {
    (void)csv_fwrite(file, text, strlen(text));
    fputc(after, file);
}

void report_csv_row(FILE *file, jg_column_set columns, const jg_shape *shape, int run, const jg_device *device,
                    const measurement *result) {
    const jg_key *key = &shape->key;
    write_text(file, shape->label, ',');
    jg_key_write_cells(file, key, columns);
    fprintf(file, ",%d,%s,%s,%.2f,%s,%s,%.2f,%s,", run + 1, way_names[result->way],
            rival_figure(result->spacer_us, 2, "").text, result->floor_us,
            rival_figure(result->rivals_us[PEER_FIRST], 2, "").text,
            rival_figure(result->rivals_us[PEER_BEST], 2, "").text, result->time_us,
            rival_figure(measurement_ratio(result, PEER_BEST), 4, "").text);
    fprintf(file, "%s,%s,%s,", rival_figure(result->extra_bytes_us, 2, "").text,
            rival_figure(result->rivals_us[OTHER_BUILD], 2, "").text,
            rival_figure(measurement_ratio(result, OTHER_BUILD), 4, "").text);
    fprintf(file, "%.1f,%d,%d,%s,", result->first_call_ms, result->outcome.compiled_kernels,
            result->outcome.timed_candidates, jg_state_name(result->outcome.choice.state));
    write_text(file, jg_settings_describe(&result->outcome.choice.winner).text, ',');
    write_text(file, result->peer_name, ',');
    write_text(file, device->name, ',');
    write_text(file, result->fault[0] ? result->fault : "ok", '\n');
    fflush(file);
}

/* ---- The tables by suite ---- */

static bool is_aligned(const jg_key *key) {
    for (int operand = 0; operand < JG_MATRICES; ++operand)
        if (key->formats[operand].align_bytes < JG_FULL_ALIGN_BYTES) return false;
    return true;
}

/* Some of the rows of a suite. */
typedef struct selection {
    const row *rows;
    int count, runs;
    way way;
    const char *suite;
    bool aligned_only;
} selection;

typedef struct summary {
    int shapes;
    double ratio; /* the median over the runs of the geometric mean over the shapes */
    const row *worst;
    double worst_ratio;
} summary;

static bool has_rival(const row *entry, int runs, way timed, rival which) {
    for (int run = 0; run < runs; ++run)
        if (entry->ratios[timed][which][run] == 0) return false;
    return !entry->skipped;
}

static summary summarise(const selection *chosen, rival which) {
    summary total = {0};
    double logs[MAX_RUNS] = {0};
    for (const row *entry = chosen->rows; entry < chosen->rows + chosen->count; ++entry) {
        if (!has_rival(entry, chosen->runs, chosen->way, which) || strcmp(entry->shape.label, chosen->suite) != 0)
            continue;
        if (chosen->aligned_only && !is_aligned(&entry->shape.key)) continue;
        double ratios[MAX_RUNS];
        for (int run = 0; run < chosen->runs; ++run) {
            ratios[run] = entry->ratios[chosen->way][which][run];
            logs[run] += log(ratios[run]);
        }
        const double ratio = jg_median(ratios, chosen->runs);
        if (total.shapes++ == 0 || ratio < total.worst_ratio) {
            total.worst = entry;
            total.worst_ratio = ratio;
        }
    }
    if (total.shapes > 0) total.ratio = exp(jg_median(logs, chosen->runs) / total.shapes);
    return total;
}

static void print_summary(const selection *chosen, rival which) {
    const summary total = summarise(chosen, which);
    printf("%-12s %6d %10.3f", chosen->aligned_only ? "  aligned" : chosen->suite, total.shapes, total.ratio);
    if (which == PEER_BEST) printf(" %10.3f", summarise(chosen, PEER_FIRST).ratio);
    printf(" %6.3f  %s\n", total.worst_ratio, jg_key_describe(&total.worst->shape.key).text);
}

static bool starts_suite(const row *rows, int index) {
    for (int earlier = index - 1; earlier >= 0; --earlier)
        if (strcmp(rows[earlier].shape.label, rows[index].shape.label) == 0) return false;
    return true;
}

/* Prints nothing if the rival ran no shape. */
static void print_table(const row *rows, int count, int runs, way timed, rival which, const char *ratio_headings) {
    bool has_heading = false;
    for (int index = 0; index < count; ++index) {
        if (!starts_suite(rows, index)) continue;
        const selection all = {rows, count, runs, timed, rows[index].shape.label, false};
        const selection aligned = {rows, count, runs, timed, all.suite, true};
        const int shapes = summarise(&all, which).shapes, aligned_shapes = summarise(&aligned, which).shapes;
        if (shapes == 0) continue;
        if (!has_heading)
            printf("\n%-12s %6s %s %6s  %s\n", way_names[timed], "shapes", ratio_headings, "worst", "worst shape");
        has_heading = true;
        print_summary(&all, which);
        if (aligned_shapes > 0 && aligned_shapes < shapes) print_summary(&aligned, which);
    }
}

jitgemm_status report_summary(const row *rows, int count, int runs, jg_error *error) {
    for (way timed = 0; timed < WAYS; ++timed) {
        print_table(rows, count, runs, timed, PEER_BEST, " over best over first");
        print_table(rows, count, runs, timed, OTHER_BUILD, "over other");
    }

    double *first_calls_ms = malloc((size_t)count * sizeof *first_calls_ms);
    if (!first_calls_ms) return JG_FAIL_HOST_MEMORY(error);
    int measured = 0;
    int alone = 0;
    for (const row *entry = rows; entry < rows + count; ++entry) {
        if (entry->skipped) continue;
        first_calls_ms[measured++] = entry->first_call_ms;
        alone += !has_rival(entry, runs, BACK_TO_BACK, PEER_BEST) && !has_rival(entry, runs, SPACED, PEER_BEST);
    }
    printf("\n%d shapes measured in %d run(s), %d skipped.\n", measured, runs, count - measured);
    if (alone > 0) printf("There is no peer for %d of them, which the table leaves out.\n", alone);
    if (measured > 0) {
        const double median_ms = jg_median(first_calls_ms, measured);
        printf("First calls: median %.1f ms, slowest %.1f ms.\n", median_ms, first_calls_ms[measured - 1]);
    }
    free(first_calls_ms);
    return JITGEMM_OK;
}
