#include "cli/portrait.h"

#include "cli/commands.h"
#include "cli/stored.h"
#include "families/families.h"
#include "jit/jit.h"
#include "jit/sources.h"

#include <math.h>
#include <string.h>

enum { BAR_COLUMNS = 24 };

/* False unless this version could run these settings. */
static bool outline_launch(const jg_portrait *self, const jg_settings *settings, jg_candidate *candidate,
                           jg_launch *launch) {
    if (!jg_settings_are_legal(settings, &self->key, &self->device, candidate)) return false;
    const jg_key seen = jg_candidate_family_key(candidate, &self->key);
    candidate->family->outline_launch(&(jg_config){&seen, &self->device, candidate->knobs + JG_PLAN_KNOBS}, launch);
    return true;
}

/* ---- The choice ---- */

static void print_time(const jg_portrait *self, const jg_choice *choice, const jg_candidate *winner) {
    const bool is_timed = choice->time_us > 0;
    const double time_us = is_timed ? choice->time_us : jg_candidate_estimate_us(winner, &self->key, &self->device);
    const double floor_us = jg_floor_us(&self->key, &self->device);
    printf("time        %.2f us, %.1f %s%s\n", time_us, jg_key_operations(&self->key) / time_us * 1e-6,
           jg_command_speed_unit(&self->key), is_timed ? "" : ", by the cost model: it was not timed");
    printf("floor       %.2f us, of which the time is %.2f times\n", floor_us, time_us / floor_us);
}

jg_cubin_id jg_portrait_cubin_id(const jg_portrait *self) {
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES];
    jg_choice_recipes(&self->choice, &self->key, &self->device, JG_FOR_WINNER, recipes);
    return jg_jit_identify(&recipes[0], self->device.arch);
}

static void print_resources(const jg_portrait *self, const jg_candidate *winner, const jg_launch *launch,
                            const jg_cubin *cubin) {
    if (cubin)
        JG_PRINT_LINE(stdout, "registers   %d for each thread, with %d bytes spilled, by %s", cubin->registers,
                      cubin->spill_bytes, cubin->compiler);
    else
        printf("registers   unknown: no usable cubin is stored\n");
    printf("shared      %.1f KiB of memory for each block\n", launch->shared_bytes / 1024.0);
    printf("launch      %d blocks of %d threads", launch->blocks, launch->threads);
    if (launch->cluster_blocks > 1) printf(", in clusters of %d", launch->cluster_blocks);
    printf("%s\n", jg_candidate_needs_workspace(winner, &self->key, &self->device) ? ", with workspace" : "");
}

void jg_portrait_print_kernel(const jg_portrait *self, const jg_cubin *cubin) {
    const jg_choice *choice = &self->choice;
    printf("kernel      %s\n", jg_settings_describe(&choice->winner).text);
    if (choice->fallback.family[0])
        JG_PRINT_LINE(stdout, "fallback    %s", jg_settings_describe(&choice->fallback).text);
    jg_candidate winner;
    jg_launch launch;
    if (!outline_launch(self, &choice->winner, &winner, &launch)) return;
    print_time(self, choice, &winner);
    print_resources(self, &winner, &launch, cubin);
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
    printf("  %s", is_kin && !shown.count ? "the choice" : jg_printable("%s", jg_settings_describe(&shown).text).text);
}

void jg_portrait_print_trials(const jg_portrait *self, const jg_trial *trials, int count) {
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
        print_difference(&trial->settings, &self->choice.winner);
        if (trial->dropped[0])
            printf(" (dropped: %s)", jg_printable("%.*s", (int)strcspn(trial->dropped, "\n"), trial->dropped).text);
        putchar('\n');
    }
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

void jg_portrait_write_source(const jg_portrait *self, FILE *file) {
    const jg_recipe recipe = jg_portrait_cubin_id(self).recipe;
    fprintf(file, "// For NVRTC, with -arch=%s --std=c++17 -default-device\n", self->device.arch);
    for (const char *define = recipe.text; (define = strchr(define, ' '));) {
        const char *value = strchr(++define, '=') + 1;
        fprintf(file, "#define %.*s %.*s\n", (int)(value - 1 - define), define, (int)strcspn(value, " "), value);
    }
    jg_sources sources;
    jg_sources_of(&recipe, &sources);
    write_included(file, &sources, 0);
}
