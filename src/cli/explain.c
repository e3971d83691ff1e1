/* jitgemm explain */
#include "cli/commands.h"
#include "cli/stored.h"
#include "families/families.h"
#include "jit/jit.h"
#include "jit/sources.h"
#include "plan/candidate.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_COLUMNS = 24 };

typedef struct explanation {
    const jg_arguments *arguments;
    jg_catalog *catalog;
    int choices;

    /* Of the last choice. */
    jg_key key; /* canonical */
    jg_device device;
    jg_recipe recipe;
} explanation;

/* False unless this version could run these settings. */
static bool outline_launch(const explanation *self, const jg_settings *settings, jg_candidate *candidate,
                           jg_launch *launch) {
    jg_error ignored;
    if (jg_candidate_from_settings(settings, candidate, &ignored) != JITGEMM_OK ||
        jg_candidate_reject_reason(candidate, &self->key, &self->device))
        return false;
    const jg_key seen = jg_candidate_family_key(candidate, &self->key);
    candidate->family->outline_launch(&(jg_config){&seen, &self->device, candidate->knobs + JG_PLAN_KNOBS}, launch);
    return true;
}

/* ---- The choice ---- */

static void print_time(const explanation *self, const jg_choice *choice, const jg_candidate *winner) {
    const bool is_timed = choice->time_us > 0;
    const double time_us = is_timed ? choice->time_us : jg_candidate_estimate_us(winner, &self->key, &self->device);
    const double floor_us = jg_floor_us(&self->key, &self->device);
    printf("time        %.2f us, %.1f %s%s\n", time_us, jg_key_operations(&self->key) / time_us * 1e-6,
           jg_command_speed_unit(&self->key), is_timed ? "" : ", by the cost model: it was not timed");
    printf("floor       %.2f us, of which the time is %.2f times\n", floor_us, time_us / floor_us);
}

static void print_resources(explanation *self, const jg_candidate *winner, const jg_launch *launch) {
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    jg_candidate_recipes(winner, &self->key, recipes);
    self->recipe = recipes[0];
    const jg_cubin_id id = jg_jit_identify(&self->recipe, self->device.arch);
    jg_cubin cubin;
    if (jg_catalog_find_cubin(self->catalog, &id, &cubin)) {
        printf("registers   %d for each thread, with %d bytes spilled, by %s\n", cubin.registers, cubin.spill_bytes,
               cubin.compiler);
        free(cubin.image);
    } else {
        printf("registers   unknown: the cubin is not stored\n");
    }
    printf("shared      %.1f KiB of memory for each block\n", launch->shared_bytes / 1024.0);
    printf("launch      %d blocks of %d threads", launch->blocks, launch->threads);
    if (launch->cluster_blocks > 1) printf(", in clusters of %d", launch->cluster_blocks);
    printf("%s\n", jg_candidate_needs_workspace(winner, &self->key, &self->device) ? ", with workspace" : "");
}

static void print_choice(explanation *self, const jg_entry *entry) {
    const jg_choice *choice = &entry->choice;
    printf("problem     %s\n", jg_key_describe(&entry->key).text);
    printf("device      %s (%s)\n", entry->device, entry->arch);
    printf("state       %s, at %s effort, stored %s UTC\n", jg_state_name(choice->state),
           choice->effort ? jg_effort_name(choice->effort) : "unknown", entry->stored_at);
    printf("kernel      %s\n", jg_settings_describe(&choice->winner).text);
    if (choice->fallback.family[0]) printf("fallback    %s\n", jg_settings_describe(&choice->fallback).text);
    jg_candidate winner;
    jg_launch launch;
    if (!outline_launch(self, &choice->winner, &winner, &launch)) return;
    print_time(self, choice, &winner);
    print_resources(self, &winner, &launch);
}

/* ---- The trials ---- */

static void print_bar(double share) {
    const int filled = (int)ceil(fmin(fmax(share, 0), 1) * BAR_COLUMNS);
    for (int column = 0; column < BAR_COLUMNS; ++column) fputs(column < filled ? "\u2588" : " ", stdout);
}

static void print_number(int width, int decimals, double value) {
    if (value > 0)
        printf(" %*.*f", width, decimals, value);
    else
        printf(" %*s", width, "-");
}

static void print_difference(const jg_settings *settings, const jg_settings *winner) {
    const bool is_kin = strcmp(settings->family, winner->family) == 0;
    jg_settings shown = *settings;
    shown.count = 0;
    for (const jg_setting *knob = settings->knobs; knob < settings->knobs + settings->count; ++knob) {
        const jg_setting *theirs = is_kin ? jg_settings_find(winner, knob->name) : NULL;
        if (!theirs || theirs->value != knob->value) shown.knobs[shown.count++] = *knob;
    }
    if (is_kin) shown.family[0] = '\0';
    printf("  %s", is_kin && !shown.count ? "the choice" : jg_settings_describe(&shown).text);
}

static void print_trials(const explanation *self, const jg_choice *choice, const jg_trial *trials, int count) {
    if (!count) {
        printf("trials      none stored: the choice was estimated or imported\n");
        return;
    }
    double longest_us = 0;
    for (const jg_trial *trial = trials; trial < trials + count; ++trial) longest_us = fmax(longest_us, trial->time_us);
    printf("\nrank %10s %-*s %10s rounds registers shared_kib  difference from the choice\n", "time_us", BAR_COLUMNS,
           "", "model_us");
    for (const jg_trial *trial = trials; trial < trials + count; ++trial) {
        jg_candidate candidate;
        jg_launch launch;
        printf("%4d", (int)(trial - trials) + 1);
        print_number(10, 2, trial->time_us);
        putchar(' ');
        print_bar(longest_us > 0 ? trial->time_us / longest_us : 0);
        print_number(10, 2, trial->estimate_us);
        print_number(6, 0, trial->rounds);
        print_number(9, 0, trial->registers);
        print_number(10, 1,
                     outline_launch(self, &trial->settings, &candidate, &launch) ? launch.shared_bytes / 1024.0 : 0);
        print_difference(&trial->settings, &choice->winner);
        if (trial->dropped[0]) printf(" (dropped: %.*s)", (int)strcspn(trial->dropped, "\n"), trial->dropped);
        putchar('\n');
    }
}

static jitgemm_status explain_entry(void *closure, const jg_entry *entry, jg_error *error) {
    explanation *self = closure;
    jg_error cause;
    if (jg_stored_check(entry, &self->device, &cause) != JITGEMM_OK)
        return JG_UNSUPPORTED(error, "%s on %s: %s", entry->problem, entry->device, cause.message);
    self->key = jg_key_canonical(&entry->key);
    if (self->choices++) putchar('\n');
    print_choice(self, entry);

    jg_trial *trials;
    int count;
    const jitgemm_status status = jg_catalog_trials(self->catalog, entry, &trials, &count, error);
    if (status == JITGEMM_OK) print_trials(self, &entry->choice, trials, count);
    free(trials);
    return status;
}

/* ---- The kernel as a file ---- */

/* Writes a file with what it includes in place. Each is written once, as its #pragma once would have it. */
static void write_included(FILE *file, jg_sources *sources, int index) { /* NOLINT(misc-no-recursion) */
    static const char directive[] = "#include <";
    const char *line = sources->texts[index];
    if (!line) return;
    sources->texts[index] = NULL;
    fprintf(file, "// ---- %s ----\n", sources->paths[index]);
    for (size_t length; *line; line += length + (line[length] == '\n')) {
        length = strcspn(line, "\n");
        int included = strncmp(line, directive, strlen(directive)) == 0 ? 0 : sources->count;
        while (included < sources->count &&
               strncmp(line + strlen(directive), sources->paths[included], strlen(sources->paths[included])) != 0)
            ++included;
        if (included < sources->count)
            write_included(file, sources, included);
        else if (strncmp(line, "#pragma once", length) != 0 || length == 0)
            fprintf(file, "%.*s\n", (int)length, line);
    }
}

static void write_source(const explanation *self, FILE *file) {
    fprintf(file, "// For NVRTC, with -arch=%s --std=c++17 -default-device\n", self->device.arch);
    for (const char *define = self->recipe.text; (define = strchr(define, ' '));) {
        const char *value = strchr(++define, '=') + 1;
        fprintf(file, "#define %.*s %.*s\n", (int)(value - 1 - define), define, (int)strcspn(value, " "), value);
    }
    jg_sources sources;
    jg_sources_of(&self->recipe, &sources);
    write_included(file, &sources, 0);
}

static jitgemm_status write_kernel(const explanation *self, jg_option option, jg_error *error) {
    const char *path = self->arguments->options[option];
    if (!path) return JITGEMM_OK;
    if (self->choices > 1)
        return JG_INVALID(error, "there are %d choices, and a file holds one kernel: give one shape, and --device",
                          self->choices);
    if (jg_stored_is_same_file(path, jg_catalog_path(self->catalog)))
        return JG_INVALID(error, "%s is the database: name another file", path);
    jg_cubin cubin = {0};
    const jg_cubin_id id = jg_jit_identify(&self->recipe, self->device.arch);
    if (option == JG_OPTION_CUBIN && !jg_catalog_find_cubin(self->catalog, &id, &cubin))
        JG_TRY(jg_stored_compile(&id, &cubin, error));
    FILE *file = fopen(path, "wbe");
    if (file && cubin.image) fwrite(cubin.image, 1, cubin.image_bytes, file);
    if (file && !cubin.image) write_source(self, file);
    free(cubin.image);
    const bool has_failed = !file || ferror(file);
    if ((!file || fclose(file) == 0) && !has_failed) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "cannot write %s: %s", path, strerror(errno));
}

static jitgemm_status explain(explanation *self, const jg_shapes *shapes, jg_error *error) {
    int lacking = 0;
    JG_TRY(jg_stored_visit_shapes(self->catalog, self->arguments, shapes, explain_entry, self, &lacking, error));
    if (lacking || !self->choices)
        return JG_UNSUPPORTED(error, "only choices in %s can be explained: run jitgemm tune first",
                              jg_catalog_path(self->catalog));
    JG_TRY(write_kernel(self, JG_OPTION_SOURCE, error));
    return write_kernel(self, JG_OPTION_CUBIN, error);
}

jitgemm_status jg_command_explain(const jg_arguments *arguments, jg_error *error) {
    explanation self = {.arguments = arguments};
    jg_shapes shapes;
    jitgemm_status status = jg_arguments_shapes(arguments, &shapes, error);
    if (status == JITGEMM_OK) status = jg_stored_open(arguments->resolved.db, JG_CATALOG_READ, &self.catalog, error);
    if (status == JITGEMM_OK) status = explain(&self, &shapes, error);
    jg_shapes_free(&shapes);
    return jg_catalog_close(self.catalog, status, error);
}
