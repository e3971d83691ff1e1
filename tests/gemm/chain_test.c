/* With dependent launch a kernel starts before the one before it ends. In these chains each call reads what the last
 * one wrote, and most overwrite what it read. */
#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "gpu/capture.h"
#include "support/suite.h"

#include <stdio.h>

DEVICE_SUITE(chain);

enum { X, Y, P, Q, MATRICES }; /* X and Y change; P is always A, and Q always B */

/* Four of these multiply the values by less than the root of the size, which leaves all sums below 2^24. */
static const struct step {
    int a, b, d;
    double beta;
} steps[] = {{X, Q, Y, 0}, {P, Q, Y, 1}, {P, Y, X, 0}, {P, Q, X, -1}, {P, X, Y, 0}, {Y, Q, X, 0}, {P, Q, X, 1}};

typedef struct chain {
    product_plan plan;
    matrix matrices[MATRICES];
    matrix expected[MATRICES]; /* the same allocations, with tables of their own */
} chain;

static jitgemm_problem problem_of_step(const chain *self, const struct step *step) {
    jitgemm_problem problem = product_plan_problem(&self->plan);
    problem.a.data = matrix_data(&self->matrices[step->a]);
    problem.b.data = matrix_data(&self->matrices[step->b]);
    problem.d.data = matrix_data(&self->matrices[step->d]);
    problem.beta = step->beta;
    return problem;
}

static chain chain_create(int64_t size) {
    chain self = {.plan = product_plan_of(size, size, size, "rrr", JITGEMM_BF16, JITGEMM_BF16)};
    for (int index = 0; index < MATRICES; ++index) {
        const matrix_role role = index == P ? ROLE_A : index == Q ? ROLE_B : ROLE_OTHER;
        self.matrices[index] = self.expected[index] = matrix_create(self.plan.d, (matrix_shape){1, size, size}, role);
        matrix_set_random(&self.matrices[index], &(generator){(uint64_t)index}, 1);
        matrix_set_random(&self.expected[index], &(generator){(uint64_t)index}, 1);
        matrix_upload(&self.matrices[index]);
    }
    for (const struct step *step = steps; step < steps + JG_COUNT(steps); ++step) {
        const jitgemm_problem problem = problem_of_step(&self, step);
        reference_gemm(&problem, &self.expected[step->a], &self.expected[step->b], &(matrix){0},
                       &self.expected[step->d]);
    }
    return self;
}

static void chain_destroy(chain *self) {
    for (int index = 0; index < MATRICES; ++index) {
        free(self->expected[index].values);
        matrix_destroy(&self->matrices[index]);
    }
}

static bool queue_chain(jitgemm_runtime *runtime, const chain *self) {
    for (const struct step *step = steps; step < steps + JG_COUNT(steps); ++step) {
        const jitgemm_problem problem = problem_of_step(self, step);
        if (!call_succeeds(runtime, &problem, device.stream)) return false;
    }
    return true;
}

/* Runs the graph, or else the calls, several times: a race is not lost every time. */
static bool runs_are_right(jitgemm_runtime *runtime, const chain *self, CUgraphExec graph) {
    for (int run = 0; run < (device.simulated ? 1 : 4); ++run) {
        matrix_upload(&self->matrices[X]);
        matrix_upload(&self->matrices[Y]);
        if (graph)
            MUST(jg_driver.cuGraphLaunch(graph, device.stream));
        else if (!queue_chain(runtime, self))
            return false;
        MUST(jg_driver.cuStreamSynchronize(device.stream));
        if (!matrix_matches(&self->expected[X]) || !matrix_matches(&self->expected[Y])) return false;
    }
    return true;
}

static void check_candidate(const chain *self, const jg_candidate *candidate) {
    const jg_settings_text force = force_text(candidate);
    const int size = (int)self->plan.m;
    jitgemm_runtime *runtime = runtime_open(force.text);
    cr_expect(runs_are_right(runtime, self, NULL), "eager, size %d, %s", size, force.text);

    capture_begin(device.stream);
    const bool captured = queue_chain(runtime, self);
    CUgraphExec graph = capture_end(device.stream);
    cr_expect(captured && runs_are_right(runtime, self, graph), "captured, size %d, %s", size, force.text);
    MUST(jg_driver.cuGraphExecDestroy(graph));
    jitgemm_close(runtime);
}

/* On each family's likeliest candidate that has the `also` knobs. */
static void check_chains(int64_t size, const char *also) {
    if (device.facts.sm < 90) cr_skip_test("dependent launch needs sm_90");
    chain self = chain_create(size);
    const jg_key key = key_of(&self.plan);
    int checked = 0;
    for (int family = 0; family < jg_family_count; ++family)
        for (int pdl = 1; pdl <= 2; ++pdl) {
            char forced[128];
            jg_candidate candidate;
            snprintf(forced, sizeof forced, "%s,dependent_launch=%d,%s", jg_families[family]->name, pdl, also);
            if (!pick_likeliest(&key, forced, &candidate)) continue;
            check_candidate(&self, &candidate);
            ++checked;
        }
    cr_expect_geq(checked, 2);
    chain_destroy(&self);
}

/* Captures a call, and tells whether its kernel may start before the one before it ends. */
static bool captured_call_starts_early(jitgemm_runtime *runtime, const product *operands) {
    cr_assert(call_succeeds(runtime, &operands->problem, device.stream));
    jg_capture capture;
    jg_error error;
    MUST(jg_capture_of(&(jg_stream){.handle = device.stream}, &capture, &error));
    CUgraphNode parent = NULL;
    CUgraphEdgeData edge = {0};
    size_t count = 1;
    MUST(jg_driver.cuGraphNodeGetDependencies(capture.tips[0], &parent, &edge, &count));
    return edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
}

Test(chain, a_graph_has_dependent_launches_only_behind_kernels_that_allow_them) {
    if (device.facts.sm != 90) cr_skip_test("the Hopper family needs sm_90");
    const product_plan plan = product_plan_of(136, 136, 136, "rrr", JITGEMM_BF16, JITGEMM_BF16);
    product operands = product_create(&plan);
    jitgemm_runtime *plain =
        runtime_open_with((jitgemm_options){.force = "hopper,reduce=0,dependent_launch=0", .tune = JITGEMM_TUNE_NEVER});
    jitgemm_runtime *early =
        runtime_open_with((jitgemm_options){.force = "hopper,reduce=0,dependent_launch=2", .tune = JITGEMM_TUNE_NEVER});
    cr_assert(call_is_right(plain, &operands, device.stream) && call_is_right(early, &operands, device.stream));
    capture_begin(device.stream);
    cr_assert(call_succeeds(plain, &operands.problem, device.stream));
    cr_expect_not(captured_call_starts_early(early, &operands));
    cr_expect(captured_call_starts_early(early, &operands));
    cr_expect_not(captured_call_starts_early(plain, &operands));
    cr_expect_not(captured_call_starts_early(early, &operands));
    MUST(jg_driver.cuGraphExecDestroy(capture_end(device.stream)));
    jitgemm_close(plain);
    jitgemm_close(early);
    product_destroy(&operands);
}

/* Few blocks leave SMs free, so that the next kernel can start at once. */
Test(chain, aligned) {
    check_chains(136, "");
}
Test(chain, misaligned) {
    check_chains(device.simulated ? 137 : 509, "repack_a=0,repack_b=0");
}
Test(chain, repacked) {
    check_chains(device.simulated ? 137 : 509, "repack_a=1,repack_b=1");
}

Test(chain, with_long_kernels) {
    if (device.simulated) cr_skip_test("the simulator runs one kernel at a time");
    check_chains(1000, "");
}
