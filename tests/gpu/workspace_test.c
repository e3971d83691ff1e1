/* Who shares a buffer with whom, and when it is freed. */
#include "simulator/driver/stand_in.h"
#include "support/suite.h"

#include <unistd.h>

#define LIMIT_BYTES (6 * JG_MIB)

static jg_gpu *gpu;
static CUstream first, second;
static jg_error error;

static void open_gpu(void) {
    open_device_or_skip();
    MUST(jg_gpu_open(&gpu, &error));
    first = device.stream;
    second = stream_create();
}

static void close_gpu(void) {
    jg_gpu_close(gpu);
    if (second) MUST(jg_driver.cuStreamDestroy(second));
    device_close();
}

TestSuite(workspace, .init = open_gpu, .fini = close_gpu);

static jg_stand_in *stand_in_or_skip(void) {
    jg_stand_in *driver = jg_stand_in_find();
    if (!driver) cr_skip_test("this needs the stand-in driver's counters");
    return driver;
}

static jg_stream enter(CUstream handle) {
    jg_stream stream;
    MUST(jg_gpu_enter(gpu, handle, 0, &stream, &error));
    return stream;
}

/* What one call does. Returns the address that it was lent, or 0 if there is no room. */
static uint64_t borrow(CUstream handle, int64_t bytes) {
    const jg_stream stream = enter(handle);
    jg_workspace workspace;
    const jitgemm_status status = jg_workspace_acquire(&stream, bytes, LIMIT_BYTES, &workspace, &error);
    if (status == JITGEMM_OUT_OF_MEMORY) return 0;
    MUST(status || workspace.address % 256);
    MUST(jg_memory_set(&stream, workspace.address, 0, bytes, &error));
    jg_workspace_release(&stream, &workspace);
    return workspace.address;
}

/* Makes the later work of one stream wait for the earlier work of another, and so join its capture. */
static void order(CUstream earlier, CUstream later) {
    CUevent event = NULL;
    MUST(jg_driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    MUST(jg_driver.cuEventRecord(event, earlier) || device.cuStreamWaitEvent(later, event, 0));
    MUST(jg_driver.cuEventDestroy(event));
}

Test(workspace, calls_in_sequence_share_a_buffer) {
    const uint64_t address = borrow(first, 3 * JG_MIB);
    cr_expect_eq(borrow(first, 1), address);
    cr_expect_eq(borrow(first, 4 * JG_MIB), address);
    cr_expect_neq(borrow(first, 4 * JG_MIB + 1), address);
}

Test(workspace, overlapping_calls_on_one_stream_do_not) {
    const jg_stream stream = enter(first);
    jg_workspace workspace;
    MUST(jg_workspace_acquire(&stream, 100, JG_MIB, &workspace, &error));
    cr_expect_neq(borrow(first, 100), workspace.address);
    jg_workspace_release(&stream, &workspace);
}

Test(workspace, a_buffer_passes_on_once_its_work_is_done) {
    const uint64_t address = borrow(first, 100);
    MUST(jg_driver.cuStreamSynchronize(first));
    cr_expect_eq(borrow(second, 100), address);
}

Test(workspace, a_busy_buffer_stays_with_its_stream) {
    stand_in_or_skip()->busy = true;
    const uint64_t address = borrow(first, 100);
    cr_expect_neq(borrow(second, 100), address);
    cr_expect_eq(borrow(first, 100), address);
}

Test(workspace, growth_stops_at_the_limit_and_outgrown_buffers_are_collected) {
    const jg_stand_in *driver = stand_in_or_skip();
    borrow(first, JG_MIB + 1);
    borrow(first, 5 * JG_MIB);
    cr_expect_eq(driver->allocated_bytes, (2 + 6) * JG_MIB);
    jg_gpu_collect(enter(first).context);
    cr_expect_eq(driver->allocated_bytes, 6 * JG_MIB);
}

Test(workspace, each_graph_has_a_buffer_of_its_own) {
    const uint64_t eager = borrow(first, 100);
    CUgraphExec graphs[2];
    uint64_t addresses[2];
    for (int index = 0; index < 2; ++index) {
        capture_begin(first);
        addresses[index] = borrow(first, 100);
        cr_expect_eq(borrow(first, 100), addresses[index]);
        graphs[index] = capture_end(first);
        cr_expect_neq(addresses[index], eager);
    }
    cr_expect_neq(addresses[0], addresses[1]);
    for (int index = 0; index < 2; ++index) MUST(jg_driver.cuGraphExecDestroy(graphs[index]));
}

Test(workspace, lending_to_another_stream_leaves_a_capture_intact) {
    borrow(first, 100); /* the other stream will ask whether this work is done */
    capture_begin(first);
    const uint64_t captured = borrow(first, 100);
    cr_expect_neq(borrow(second, 100), captured);
    cr_expect_neq(borrow(second, JG_MIB), captured);
    cr_expect_eq(borrow(first, 100), captured);
    MUST(jg_driver.cuGraphExecDestroy(capture_end(first)));
}

Test(workspace, the_per_thread_stream_can_be_captured) {
    const uint64_t eager = borrow(CU_STREAM_PER_THREAD, 100);
    capture_begin(CU_STREAM_PER_THREAD);
    const uint64_t captured = borrow(CU_STREAM_PER_THREAD, 100);
    cr_expect_neq(captured, eager);
    cr_expect_eq(borrow(CU_STREAM_PER_THREAD, 100), captured);
    MUST(jg_driver.cuGraphExecDestroy(capture_end(CU_STREAM_PER_THREAD)));
}

Test(workspace, branches_of_a_capture_share_only_what_their_edges_order) {
    capture_begin(first);
    const uint64_t trunk = borrow(first, 100);
    order(first, second);
    cr_expect_eq(borrow(second, 100), trunk);
    const uint64_t branch = borrow(first, 100);
    cr_expect(branch && branch != trunk);
    cr_expect_eq(borrow(second, 100), trunk);
    cr_expect_eq(borrow(first, 100), branch);
    order(second, first);
    const uint64_t joined = borrow(first, 100);
    cr_expect(joined == trunk || joined == branch);
    MUST(jg_driver.cuGraphExecDestroy(capture_end(first)));
}

Test(workspace, a_stream_that_is_moved_to_a_parallel_branch_shares_nothing) {
    capture_begin(first);
    const uint64_t before = borrow(first, 100);
    MUST(device.cuStreamUpdateCaptureDependencies(first, NULL, 0, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    const uint64_t after = borrow(first, 100);
    cr_expect(after && after != before);
    MUST(jg_driver.cuGraphExecDestroy(capture_end(first)));
}

Test(workspace, a_new_stream_under_an_old_handle_shares_nothing) {
    CUevent fork = NULL;
    uint64_t addresses[3];
    MUST(jg_driver.cuEventCreate(&fork, CU_EVENT_DISABLE_TIMING));
    capture_begin(first);
    MUST(jg_driver.cuEventRecord(fork, first));
    for (int branch = 0; branch < JG_COUNT(addresses); ++branch) {
        CUstream forked = stream_create();
        MUST(device.cuStreamWaitEvent(forked, fork, 0));
        addresses[branch] = borrow(forked, 100);
        order(forked, first);
        MUST(jg_driver.cuStreamDestroy(forked));
    }
    cr_expect(addresses[0] != addresses[1] && addresses[1] != addresses[2] && addresses[0] != addresses[2]);
    MUST(jg_driver.cuGraphExecDestroy(capture_end(first)) || jg_driver.cuEventDestroy(fork));
}

Test(workspace, graphs_hold_no_more_than_the_limit_and_give_it_back_unasked) {
    CUgraphExec graphs[4];
    for (int round = 0; round < 2; ++round) {
        for (int index = 0; index < JG_COUNT(graphs); ++index) {
            capture_begin(first);
            cr_expect_eq(borrow(first, LIMIT_BYTES / 3) != 0, index < 3, "graph %d of round %d", index, round);
            graphs[index] = capture_end(first);
        }
        const int64_t before_bytes = free_bytes();
        for (int index = 0; index < JG_COUNT(graphs); ++index) MUST(jg_driver.cuGraphExecDestroy(graphs[index]));
        int64_t after_bytes = 0; /* one reading decides, since other processes allocate on the same GPU */
        for (int waits = 0; waits < 5000 && (after_bytes = free_bytes()) < before_bytes + LIMIT_BYTES; ++waits)
            usleep(1000);
        cr_assert_geq(after_bytes, before_bytes + LIMIT_BYTES);
    }
}
