/* jitgemm-sample-trials: times the ready kernels that the cost model favours for each shape, and prints them as a file
 * of trials. It compiles nothing, so it covers far more shapes in a minute than tuning does. */
#include "core/printable.h"
#include "core/validate.h"
#include "plan/at_hand.h"
#include "plan/rule.h"
#include "ready/cache.h"
#include "shapes/shapes.h"
#include "trials/trials.h"
#include "tune/harness.h"

#include <stdlib.h>

enum { EXIT_BAD_USAGE = 2, FREE_OFFERS = 4, ROUNDS = 2, TURN_US = 150 };
static const double hopeless_factor = 2; /* over the best estimate */

typedef struct sampler {
    jg_ready_cache cache;
    jg_at_hand at_hand;
    jg_gpu *gpu;
    jg_stream stream;
    int wrong_count;
} sampler;

typedef struct field {
    jg_contender contenders[JG_MAX_OFFERS + FREE_OFFERS];
    int count;
} field;

static void enter_offers(sampler *self, const jg_wanted *wanted, int most, field *entered) {
    jg_offers offers;
    jg_at_hand_rank(&self->at_hand, wanted, most, &offers);
    for (int index = 0; index < offers.count; ++index) {
        bool is_wanted = offers.estimates_us[index] < hopeless_factor * offers.estimates_us[0];
        for (int earlier = 0; earlier < entered->count; ++earlier)
            is_wanted &= !jg_candidates_equal(&entered->contenders[earlier].candidate, &offers.candidates[index]);
        if (is_wanted)
            entered->contenders[entered->count++] =
                (jg_contender){offers.candidates[index], .estimate_us = offers.estimates_us[index]};
    }
}

/* The rows are those of the harness's own problem, which for a long call is a slice of the shape. */
static jitgemm_status race_and_print(sampler *self, jg_harness *harness, field *entered, jg_error *error) {
    const jg_key *key = &harness->scratch.key;
    jg_contender *running[JG_COUNT(entered->contenders)];
    int count = 0;
    for (jg_contender *own = entered->contenders; own < entered->contenders + entered->count; ++own) {
        JG_TRY(jg_harness_qualify(harness, own, error));
        if (!own->dropped) running[count++] = own;
        if (own->dropped != JG_DROPPED_WRONG) continue;
        const jg_settings settings = jg_candidate_stored_settings(&own->candidate);
        fprintf(stderr, "%s: %s is %s\n", jg_key_describe(key).text, jg_settings_describe(&settings).text,
                own->why_dropped);
        ++self->wrong_count;
    }
    if (count > 0) JG_TRY(jg_harness_race(harness, running, count, ROUNDS, TURN_US, error));
    for (int index = 0; index < count; ++index) {
        const jg_settings settings = jg_candidate_stored_settings(&running[index]->candidate);
        jg_trials_write_row(stdout, key, jg_context_device(self->stream.context), &settings, running[index]->time_us);
    }
    return JITGEMM_OK;
}

/* Those of the rule's order are what an untuned call chooses among. The others show what the rule gives up. */
static jitgemm_status sample(sampler *self, const jg_key *key, jg_error *error) {
    const jg_device *device = jg_context_device(self->stream.context);
    const jg_sum_order order = jg_rule_order(key, device);
    field entered = {0};
    enter_offers(self, &(jg_wanted){key, device, .order = &order}, JG_MAX_OFFERS, &entered);
    enter_offers(self, &(jg_wanted){.key = key, .device = device}, FREE_OFFERS, &entered);
    if (entered.count == 0) return JITGEMM_OK;

    jg_harness harness;
    jitgemm_status status = jg_harness_open(&harness, self->cache.kernels, self->stream.context, key,
                                            entered.contenders[0].estimate_us, 0, NULL, error);
    if (status == JITGEMM_OK) status = race_and_print(self, &harness, &entered, error);
    for (int index = 0; index < entered.count; ++index) jg_plan_release(&entered.contenders[index].plan);
    jg_harness_close(&harness);
    fflush(stdout); /* a run that is stopped keeps its whole problems */
    return status;
}

static jitgemm_status sample_lists(sampler *self, char **lists, jg_shapes *shapes, jg_error *error) {
    for (char **list = lists; *list; ++list) JG_TRY(jg_shapes_read(shapes, *list, NULL, error));
    JG_TRY(jg_ready_cache_open(":memory:", &self->cache, error));
    self->at_hand.kernels = self->cache.kernels;
    JG_TRY(jg_gpu_open(&self->gpu, error));
    JG_TRY(jg_gpu_use_first_device(error));
    JG_TRY(jg_gpu_enter(self->gpu, NULL, 0, &self->stream, error));
    jg_trials_write_header(stdout);
    for (const jg_shape *shape = shapes->items; shape < shapes->items + shapes->count; ++shape) {
        if (jg_key_operations(&shape->key) == 0 || jg_validate_support(&shape->key, error) != JITGEMM_OK) continue;
        const jg_key key = jg_key_canonical(&shape->key);
        JG_TRY(sample(self, &key, error));
    }
    if (self->wrong_count)
        return JG_UNSUPPORTED(error, "%d trial%s gave a wrong result", JG_COUNTED(self->wrong_count));
    return ferror(stdout) ? JG_UNSUPPORTED(error, "cannot write the output") : JITGEMM_OK;
}

int main(int argc, char **argv) {
    if (argc < 2 || (argv[1][0] == '-' && argv[1][1])) {
        fputs("Usage: jitgemm-sample-trials LIST...\n"
              "Checks and times the likeliest ready kernels for each shape on the first visible GPU, which must be\n"
              "idle, and prints the trials as CSV. Shapes that no ready kernel serves are left out.\n",
              stderr);
        return EXIT_BAD_USAGE;
    }
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    jg_shapes shapes = {&logger, .label_column = "suite"};
    sampler self = {.at_hand = {.mutex = PTHREAD_MUTEX_INITIALIZER}};
    jg_error error;
    const jitgemm_status status = sample_lists(&self, argv + 1, &shapes, &error);
    if (status != JITGEMM_OK) {
        fputs("jitgemm-sample-trials: ", stderr);
        jg_printable_lines(stderr, error.message, "");
    }
    jg_at_hand_destroy(&self.at_hand);
    jg_ready_cache_close(&self.cache);
    jg_gpu_close(self.gpu);
    jg_shapes_free(&shapes);
    return status == JITGEMM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
