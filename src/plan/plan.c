#include "plan/plan.h"

#include "plan/clear.h"
#include "plan/emulation.h"
#include "plan/finish.h"
#include "plan/parts.h"
#include "plan/unfused.h"

static void outline_part(const jg_plan *plan, const jg_key *part, jg_outline *outline) {
    const jg_candidate *candidate = &plan->candidate;
    outline->family_key = jg_candidate_family_key(candidate, part);
    const jg_config config = {&outline->family_key, &plan->device, candidate->knobs + JG_PLAN_KNOBS};
    jg_launch launch;
    candidate->family->outline_launch(&config, &launch);
    memcpy(outline->launch, &launch, sizeof launch);
    outline->workspace_bytes = jg_round_up(candidate->family->workspace_bytes(&config), JG_WORKSPACE_ALIGN_BYTES);
}

/* For a part whose inputs are where the family will find them. It leaves the part as the family sees it. */
static void describe_part(const jg_plan *plan, jg_problem *part, uint64_t workspace, jg_launch *launch) {
    const jg_candidate *candidate = &plan->candidate;
    const jg_outline *outline = &plan->outline;
    jg_outline smaller;
    if (!jg_parts_is_whole(&part->key, plan->largest_part)) {
        outline_part(plan, &part->key, &smaller);
        outline = &smaller;
    }
    jg_launch_copy(launch, outline->launch);

    if (candidate->knobs[JG_SWAP]) jg_problem_transpose(part);
    memcpy(&part->key, &outline->family_key, offsetof(jg_key, program)); /* repacking leaves the program as it is */
    const jg_config config = {&outline->family_key, &plan->device, candidate->knobs + JG_PLAN_KNOBS};
    candidate->family->bind_launch(&config, part, workspace, launch);
}

/* How many clusters fit depends on which of this very chip's SMs work, and only the driver knows that. */
static jitgemm_status outline_largest_part(jg_plan *plan, const jg_key *key, jg_error *error) {
    const jg_key part = jg_parts_key(key, plan->largest_part);
    outline_part(plan, &part, &plan->outline);
    jg_launch launch;
    memcpy(&launch, plan->outline.launch, sizeof launch);
    if (launch.cluster_blocks <= 1) return JITGEMM_OK;
    int clusters = 0;
    JG_TRY(jg_kernel_resident_clusters(plan->kernels[JG_FAMILY_KERNEL], launch.threads, launch.cluster_blocks,
                                       &clusters, error));
    if (clusters == 0) return JG_UNSUPPORTED(error, "no cluster of %d blocks fits", launch.cluster_blocks);
    plan->device.resident_clusters[launch.cluster_blocks] = clusters;
    outline_part(plan, &part, &plan->outline);
    return JITGEMM_OK;
}

jitgemm_status jg_plan_load(jg_kernels *kernels, jg_context *context, const jg_candidate *candidate, const jg_key *key,
                            jg_plan *plan, jg_error *error) {
    *plan = (jg_plan){.device = *jg_context_device(context)};
    if (candidate) {
        plan->candidate = *candidate;
        plan->largest_part = jg_candidate_largest_part(candidate, key);
    } else {
        jg_block *part = &plan->largest_part;
        *part = jg_parts_largest(key);
        if (plan->device.sm < jg_key_oldest_sm(key)) return JG_UNSUPPORTED(error, "fp8 needs sm_89");
        while (jg_min(part->batch, jg_key_matrices(key, JG_D)) * part->row * part->column > JG_FINISH_LIMIT_ELEMENTS)
            if (!jg_parts_halve_either(key, part)) break;
    }
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    jg_plan_kernel roles[JG_MAX_PLAN_KERNELS];
    int count = 0;
    for (jg_plan_kernel kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel)
        if (jg_candidate_recipe(candidate, key, kernel, &recipes[count])) roles[count++] = kernel;
    if (count > 1 && !jg_kernels_have(kernels, plan->device.arch, recipes, count, true))
        jg_kernels_bring(kernels, plan->device.arch, recipes, count); /* compiles them in parallel */
    jitgemm_status status = JITGEMM_OK;
    for (int index = 0; index < count && status == JITGEMM_OK; ++index)
        status = jg_kernels_load(kernels, context, &recipes[index], &plan->kernels[roles[index]], error);
    if (status == JITGEMM_OK && candidate) status = outline_largest_part(plan, key, error);
    if (status != JITGEMM_OK) jg_plan_release(plan);
    return status;
}

void jg_plan_release(jg_plan *plan) {
    for (jg_plan_kernel kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel) {
        jg_kernel_release(plan->kernels[kernel]);
        plan->kernels[kernel] = NULL;
    }
}

static bool place_emulation(const jg_plan *plan, const jg_key *key, int64_t available_bytes, jg_placement *placement) {
    do {
        const jg_key part = jg_parts_key(key, placement->part);
        placement->offsets[JG_D] = jg_emulation_bytes(key, placement->part);
        placement->workspace_bytes =
            placement->offsets[JG_D] + (plan->kernels[JG_INTERPRETER_KERNEL] ? jg_unfused_bytes(&part) : 0);
        if (placement->workspace_bytes <= available_bytes) return true;
    } while (jg_emulation_halve(key, &placement->part));
    return false;
}

bool jg_plan_place(const jg_plan *plan, const jg_problem *problem, int64_t available_bytes, jg_placement *placement) {
    const jg_candidate *candidate = &plan->candidate;
    const int64_t family_bytes = plan->outline.workspace_bytes;
    *placement = (jg_placement){.part = plan->largest_part, .workspace_bytes = family_bytes};
    if (candidate->knobs[JG_EMULATED]) return place_emulation(plan, &problem->key, available_bytes, placement);
    if (!plan->kernels[JG_REPACK_KERNEL] && !plan->kernels[JG_INTERPRETER_KERNEL])
        return family_bytes <= available_bytes;
    const jg_passes passes = jg_candidate_passes(candidate);
    return jg_placement_fit(placement, problem, &passes, available_bytes);
}

/* A copy in workspace serves on until a part needs other rows of A, or other columns of B. */
static bool needs_copy(int64_t columns, const jg_placement *placement, jg_block start, jg_operand input) {
    if (input == JG_A) return start.column == 0;
    return start.row == 0 || placement->part.column < columns;
}

/* Points the part at the copies of its inputs. Returns whether any has to be made first. */
static bool describe_copies(const jg_plan *plan, int64_t columns, const jg_placement *placement, jg_block start,
                            uint64_t workspace, jg_problem *part, jg_launch *launch) {
    const jg_passes passes = jg_candidate_passes(&plan->candidate);
    const jg_repack *repacks = passes.repacks;
    jg_storage copies[2] = {part->storage[JG_A], part->storage[JG_B]};
    uint64_t targets[2] = {0, 0};
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        if (repacks[input] == JG_REPACK_NONE) continue;
        copies[input] = jg_repack_storage(part, input, repacks[input], workspace + (uint64_t)placement->offsets[input]);
        if (needs_copy(columns, placement, start, input)) targets[input] = copies[input].address;
    }
    if (targets[JG_A] || targets[JG_B]) jg_repack_describe_launch(part, repacks, targets, launch);
    memcpy(part->storage, copies, sizeof copies);
    return targets[JG_A] || targets[JG_B];
}

/* The address of an amax that this part must clear first, or 0. An amax runs on through all parts. */
static uint64_t amax_to_clear(const jg_plan *plan, const jg_problem *part, jg_block start) {
    if (!plan->kernels[JG_CLEAR_KERNEL] || start.batch || start.row || start.column) return 0;
    const jg_operand amax = jg_program_amax(&part->key.program);
    return amax ? part->storage[amax].address : 0;
}

static void describe_guarded(const jg_candidate *candidate, const jg_problem *problem, const jg_device *device,
                             uint64_t verdict, jg_launch *launch) {
    const jg_config config = {&problem->key, device, candidate->knobs + JG_PLAN_KNOBS};
    candidate->family->outline_launch(&config, launch);
    candidate->family->bind_launch(&config, problem, verdict, launch);
}

/* As describe_launches. The products are so large that outlining them at each call costs nothing. Out of line, so that
 * other hits do without its stack. */
__attribute__((noinline)) static int describe_emulation(const jg_plan *plan, jg_problem *part,
                                                        const jg_placement *placement, jg_block start,
                                                        uint64_t workspace, jg_launch *launches,
                                                        jg_plan_kernel *queue) {
    const uint64_t amax = amax_to_clear(plan, part, start);
    jg_clear_describe_launch(workspace, 0, amax, &launches[JG_CLEAR_KERNEL]);
    if (plan->kernels[JG_INTERPRETER_KERNEL])
        jg_unfused_split(part, workspace + (uint64_t)placement->offsets[JG_D], &launches[JG_INTERPRETER_KERNEL]);
    jg_emulation_launches own = {&launches[JG_MEASURE_KERNEL], &launches[JG_JUDGE_KERNEL], &launches[JG_SLICE_KERNEL],
                                 .reconstruct = &launches[JG_RECONSTRUCT_KERNEL]};
    jg_emulation_describe(part, workspace, &own);
    const jg_candidate native = jg_candidate_native(&part->key);
    describe_guarded(&plan->candidate, &own.sliced, &plan->device, own.sliced_verdict, &launches[JG_FAMILY_KERNEL]);
    describe_guarded(&native, &own.native, &plan->device, own.native_verdict, &launches[JG_NATIVE_KERNEL]);

    static const jg_plan_kernel order[] = {JG_CLEAR_KERNEL,  JG_MEASURE_KERNEL,    JG_JUDGE_KERNEL,
                                           JG_SLICE_KERNEL,  JG_FAMILY_KERNEL,     JG_RECONSTRUCT_KERNEL,
                                           JG_NATIVE_KERNEL, JG_INTERPRETER_KERNEL};
    int count = 0;
    for (const jg_plan_kernel *kernel = order + !amax; kernel < order + JG_COUNT(order); ++kernel)
        if (plan->kernels[*kernel]) queue[count++] = *kernel;
    return count;
}

/* Describes all of a part's launches, and lists them in their order. It uses up `part`, which lies at `start` of a
 * problem with so many columns. Returns how many there are. */
static int describe_launches(const jg_plan *plan, jg_problem *part, int64_t columns, const jg_placement *placement,
                             jg_block start, uint64_t workspace, jg_launch *launches, jg_plan_kernel *queue) {
    jg_kernel *const *kernels = plan->kernels;
    const bool multiplies = kernels[JG_FAMILY_KERNEL] != NULL;
    const uint64_t amax = amax_to_clear(plan, part, start);
    int count = 0;
    if (kernels[JG_INTERPRETER_KERNEL])
        jg_unfused_split(part, workspace + (uint64_t)placement->offsets[JG_D], &launches[JG_INTERPRETER_KERNEL]);
    if (kernels[JG_FINISH_KERNEL])
        jg_finish_describe_launch(part, multiplies ? jg_candidate_reduction(&plan->candidate).splits : 0, workspace,
                                  &launches[JG_FINISH_KERNEL]);
    if (kernels[JG_REPACK_KERNEL] &&
        describe_copies(plan, columns, placement, start, workspace, part, &launches[JG_REPACK_KERNEL]))
        queue[count++] = JG_REPACK_KERNEL;
    if (multiplies) describe_part(plan, part, workspace, &launches[JG_FAMILY_KERNEL]);
    if (kernels[JG_CLEAR_KERNEL]) {
        const int counter_bytes = multiplies ? launches[JG_FAMILY_KERNEL].counter_bytes : 0;
        jg_clear_describe_launch(workspace, counter_bytes, amax, &launches[JG_CLEAR_KERNEL]);
        if (amax || counter_bytes > 0) queue[count++] = JG_CLEAR_KERNEL;
    }
    if (multiplies) queue[count++] = JG_FAMILY_KERNEL;
    if (kernels[JG_FINISH_KERNEL]) queue[count++] = JG_FINISH_KERNEL;
    if (kernels[JG_INTERPRETER_KERNEL]) queue[count++] = JG_INTERPRETER_KERNEL;
    return count;
}

/* The last lap also takes what is left over, and any stream-K tiles. */
static jitgemm_status launch_in_laps(jg_kernel *kernel, const jg_stream *stream, jg_launch *launch, jg_error *error) {
    jg_schedule_arguments all;
    memcpy(&all, launch->argument, sizeof all);
    JG_SET_ARGUMENT(launch, jg_schedule_arguments, stream_k_workers, 0);
    for (; (all.whole_tiles - all.first_tile) / 2 >= launch->lap_tiles; all.first_tile += launch->lap_tiles) {
        JG_SET_ARGUMENT(launch, jg_schedule_arguments, first_tile, all.first_tile);
        JG_SET_ARGUMENT(launch, jg_schedule_arguments, whole_tiles, all.first_tile + launch->lap_tiles);
        JG_TRY(jg_kernel_launch(kernel, stream, launch, error));
    }
    memcpy(launch->argument, &all, sizeof all);
    return jg_kernel_launch(kernel, stream, launch, error);
}

static jitgemm_status launch_part(const jg_plan *plan, jg_problem *part, int64_t columns, const jg_placement *placement,
                                  jg_block start, uint64_t workspace, const jg_stream *stream, jg_error *error) {
    jg_launch launches[JG_MAX_PLAN_KERNELS];
    jg_plan_kernel queue[JG_MAX_PLAN_KERNELS];
    const int count = plan->candidate.knobs[JG_EMULATED]
                          ? describe_emulation(plan, part, placement, start, workspace, launches, queue)
                          : describe_launches(plan, part, columns, placement, start, workspace, launches, queue);
    const bool uses_pdl = plan->kernels[JG_FAMILY_KERNEL] && launches[JG_FAMILY_KERNEL].uses_pdl;
    bool starts_early = uses_pdl && jg_pdl_may_pay(stream);
    for (const jg_plan_kernel *kernel = queue; kernel < queue + count; ++kernel) {
        launches[*kernel].uses_pdl = starts_early;
        if (launches[*kernel].lap_tiles)
            JG_TRY(launch_in_laps(plan->kernels[*kernel], stream, &launches[*kernel], error));
        else
            JG_TRY(jg_kernel_launch(plan->kernels[*kernel], stream, &launches[*kernel], error));
        starts_early = uses_pdl;
    }
    if (uses_pdl) jg_pdl_note_launch(stream);
    return JITGEMM_OK;
}

jitgemm_status jg_plan_launch(const jg_plan *plan, jg_problem *problem, const jg_placement *placement,
                              uint64_t workspace, const jg_stream *stream, jg_error *error) {
    jg_block start = {0};
    if (jg_parts_is_whole(&problem->key, placement->part))
        return launch_part(plan, problem, problem->key.n, placement, start, workspace, stream, error);
    do {
        jg_problem part = jg_parts_at(problem, placement->part, start);
        JG_TRY(launch_part(plan, &part, problem->key.n, placement, start, workspace, stream, error));
    } while (jg_parts_advance(&problem->key, placement->part, &start));
    return JITGEMM_OK;
}
