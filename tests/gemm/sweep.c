#include "sweep.h"

#include "calls.h"
#include "candidates.h"
#include "core/columns.h"
#include "families/families.h"
#include "problems.h"
#include "support/crowd.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ATTEMPTS = 40, SEARCH_LIMIT = 4096 };

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

uint64_t sweep_seed(void) {
    return setting("JITGEMM_TEST_SEED", 1);
}
int sweep_candidate_count(void) {
    return (int)setting("JITGEMM_TEST_CANDIDATES", device.simulated ? 64 : 768);
}

const char *sweep_filter(void) {
    const char *filter = getenv("JITGEMM_TEST_ONLY");
    return filter ? filter : "";
}

/* ---- Candidates ---- */

/* Candidates come in rounds, with one for each kind of input. Each family has a round in turn; then as many rounds are
 * fused, and take the features in turn. */
typedef struct slot {
    int family;
    bool is_fused;
    int input; /* of a plain one */
    feature feature;
} slot;

static slot slot_of(int number) {
    const int inputs = input_kind_count(), round = number / inputs, turn = round / jg_family_count;
    return (slot){round % jg_family_count, turn % 2, number % inputs, (turn / 2 * inputs + number % inputs) % FEATURES};
}

static bool device_serves(slot which) {
    if (!which.is_fused) return device_has(input_kind_at(which.input).type);
    return (which.feature != FEATURE_BLOCKS && which.feature != FEATURE_FP8_OUT) || device_has(JITGEMM_E4M3);
}

static jg_key key_in_kind(const problem_kind *kind, const product_plan *plan) {
    jg_key key = key_of(plan);
    key.reproducible = kind->key.reproducible;
    return key;
}

/* With two stages, each is overwritten as soon as it is released. */
static void shorten_ring(jg_candidate *candidate, const jg_key *key) {
    jg_candidate changed = *candidate;
    changed.knobs[jg_candidate_find_knob(changed.family, "stages")] = 2;
    if (!jg_candidate_reject_reason(&changed, key, &device.facts)) *candidate = changed;
}

/* False if the family proposes nothing on this device. */
static bool draw_candidate(slot which, generator *random, problem_kind *kind, jg_candidate *candidate) {
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        /* Sizes of every magnitude, since a family proposes by size. This problem is not run. */
        int64_t sizes[3];
        for (int index = 0; index < 3; ++index) {
            const int64_t scale = (index < 2 && device.simulated ? 16 : 64)
                                  << random_between(random, 0, index < 2 ? 6 : 9);
            sizes[index] = random_between(random, index == 2 ? scale : 1, 2 * scale);
        }
        *kind = which.is_fused ? random_fused_kind(which.feature, random)
                               : random_plain_kind(input_kind_at(which.input), random);
        const product_plan plan = random_plan(kind, (matrix_shape){1, sizes[0], sizes[1]}, sizes[2], random);
        const jg_key key = key_in_kind(kind, &plan);
        if (!pick_at_random(&key, jg_families[which.family]->name, random, candidate)) continue;
        if (one_in(random, 2)) mutate(candidate, &key, random);
        if (one_in(random, 4)) shorten_ring(candidate, &key);
        return true;
    }
    return false;
}

/* Where the family has nothing, an earlier one stands in. Returns the generator for the candidate's problems. */
static generator draw_numbered(uint64_t seed, int number, problem_kind *kind, jg_candidate *candidate) {
    generator random = {seed};
    random.state = random_bits(&random) ^ (uint64_t)number;
    slot which = slot_of(number);
    while (!draw_candidate(which, &random, kind, candidate)) MUST(--which.family < 0);
    return random;
}

static bool draw_plan(const problem_kind *kind, const jg_candidate *candidate, problem_style style, generator *random,
                      product_plan *plan) {
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        *plan = plan_in_style(kind, candidate, style, random);
        const jg_key key = key_in_kind(kind, plan);
        if (!jg_candidate_reject_reason(candidate, &key, &device.facts)) return true;
    }
    return false;
}

/* ---- Filters ---- */

static bool has_word(const char *filter, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = filter; (at = strstr(at, word)); ++at)
        if ((at == filter || at[-1] == ',') && (at[length] == ',' || !at[length])) return true;
    return false;
}

static bool has_type(const char *filter, jitgemm_type type, jitgemm_math math) {
    const jg_format format = {type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
    return has_word(filter,
                    jg_key_spell(&(jg_key){.formats = {format, format, format}, .math = math}).text[JG_COLUMN_TYPE]);
}

static bool names_a_type(const char *filter) {
    for (int index = 0; index < input_kind_count(); ++index)
        if (has_type(filter, input_kind_at(index).type, input_kind_at(index).math)) return true;
    return false;
}

/* How many of the filter's words the slot alone does not meet. */
static int unmet_words(const char *filter, slot which) {
    int words = *filter != 0;
    for (const char *at = filter; *at; ++at) words += *at == ',';
    return words - has_word(filter, jg_families[which.family]->name) -
           has_word(filter, which.is_fused ? "fused" : "plain") -
           (which.is_fused && has_word(filter, feature_name(which.feature)));
}

static bool draws_type(uint64_t seed, int number, const char *filter) {
    const slot which = slot_of(number);
    if (!which.is_fused) return has_type(filter, input_kind_at(which.input).type, input_kind_at(which.input).math);
    if (!device_serves(which)) return false;
    problem_kind kind;
    jg_candidate candidate;
    (void)draw_numbered(seed, number, &kind, &candidate);
    return has_type(filter, kind.key.formats[JG_A].type, kind.key.math);
}

int sweep_next(uint64_t seed, int first, const char *filter) {
    const bool wants_type = names_a_type(filter);
    for (int number = first; number < first + SEARCH_LIMIT; ++number)
        if (unmet_words(filter, slot_of(number)) == wants_type && (!wants_type || draws_type(seed, number, filter)))
            return number;
    return -1;
}

/* ---- Running ---- */

enum { LIBRARY_WORKSPACE = -1, CROWD_US = 1000 };

/* The library's own, or the caller's: ample, so small that repacking goes in chunks, or none. */
static int64_t random_workspace_bytes(const product_plan *plan, generator *random) {
    const int64_t input_bytes = number_bytes(plan->a.type, plan->batch * (plan->m + plan->n) * plan->k);
    switch (random_between(random, 0, 9)) {
    case 0: return 0;
    case 1:
    case 2:
    case 3: return random_between(random, input_bytes / 4, input_bytes);
    case 4:
    case 5: return 3 * input_bytes + device.facts.sm_count * JG_MIB / 2;
    default: return LIBRARY_WORKSPACE;
    }
}

static bool guards_are_intact(const matrix *workspace) {
    MUST(jg_driver.cuMemsetD8Async((CUdeviceptr)matrix_data(workspace), 0xff, (size_t)workspace->shape.columns,
                                   device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    return matrix_matches(workspace);
}

static bool problem_is_right(jitgemm_runtime *runtime, const product_plan *plan, int64_t workspace_bytes) {
    product operands = product_create(plan);
    matrix workspace = {0};
    if (workspace_bytes != LIBRARY_WORKSPACE) {
        const matrix_layout bytes = {JITGEMM_I8, JITGEMM_ROW_MAJOR, .offset = (int64_t)(plan->seed % 3)};
        workspace = matrix_create(bytes, (matrix_shape){1, 1, workspace_bytes}, ROLE_OTHER);
        matrix_upload(&workspace);
        operands.problem.workspace = matrix_data(&workspace);
        operands.problem.workspace_bytes = workspace_bytes;
    }

    /* A first call would tune, and the crowd would be gone by its launch. */
    if (!device.simulated) (void)jitgemm_prepare(runtime, &operands.problem, device.stream);
    crowd_gpu(plan->seed % 2 ? 256 : 1024, CROWD_US);
    const bool queued = call_succeeds(runtime, &operands.problem, device.stream);
    if (jg_driver.cuStreamSynchronize(device.stream) != CUDA_SUCCESS) {
        fprintf(stderr, "a kernel faulted\n");
        return false; /* nothing can be freed now, and the caller has yet to say which problem it was */
    }
    const bool right = queued && product_is_right(&operands, device.stream) &&
                       (!workspace.allocation || guards_are_intact(&workspace));
    matrix_destroy(&workspace);
    product_destroy(&operands);
    return right;
}

void sweep_candidate(uint64_t seed, int number, sweep_tally *tally) {
    if (!device_serves(slot_of(number))) return;
    problem_kind kind;
    jg_candidate candidate;
    generator random = draw_numbered(seed, number, &kind, &candidate);
    const jg_settings_text force = force_text(&candidate);

    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){
        .force = force.text,
        .tune = affordable_tune(),
        .reproducible = kind.key.reproducible ? JITGEMM_ON : JITGEMM_OFF,
    });
    for (problem_style style = 0; style < STYLES; ++style) {
        product_plan plan;
        if (!draw_plan(&kind, &candidate, style, &random, &plan)) continue;
        const int64_t workspace_bytes = random_workspace_bytes(&plan, &random);
        if (setting("JITGEMM_TEST_VERBOSE", 0)) {
            fprintf(stderr, "%d: %s, workspace %" PRId64 ", ", number, force.text, workspace_bytes);
            product_plan_print(&plan);
        }
        const bool right = problem_is_right(runtime, &plan, workspace_bytes);
        tally->right += right;
        if (right) continue;
        const jg_key key = key_in_kind(&kind, &plan);
        fprintf(stderr, "FAILED: gemm_sweep %" PRIu64 " %d 1: %s on %s\n", seed, number, jg_key_describe(&key).text,
                force.text);
        product_plan_print(&plan);
        ++tally->wrong;
        break;
    }
    jitgemm_close(runtime);
}
