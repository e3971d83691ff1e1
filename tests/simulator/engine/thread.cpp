// ptx/thread.cuh: block barriers, shuffles and registers.
#include "machine.hpp"

#include <utility>

using namespace simulator;

void Barrier::open_if_complete() {
    if (arrived == 0 || arrived < expected) return;
    arrived = 0;
    was_any = std::exchange(any, false);
    ++generation;
}

int thread_index() {
    return current->index;
}
int block_index() {
    return current->block->index;
}
int block_count() {
    return cluster.launch.blocks;
}
SharedAddress shared_base() {
    return current->block->rank << RANK_SHIFT | SHARED_START;
}

void sync_warp() {
    as_warp("sync_warp", nullptr, [](Warp &) {});
}

// The warp's last lane waits at the barrier, and the others for that lane.
static bool meet(Barrier &barrier, int warps, bool flag, const char *instruction) {
    as_warp(instruction, &flag, [&](Warp &warp) {
        if (warps > 0 && barrier.arrived > 0 && barrier.expected != warps) fail("warps disagree on a barrier's size");
        if (warps > 0) barrier.expected = warps;
        for (int lane = 0; lane < warp.size; ++lane) barrier.any |= warp.operands_of<bool>(lane);
        const u32 generation = barrier.generation;
        ++barrier.arrived;
        barrier.open_if_complete();
        wait_while(barrier.generation, generation, instruction);
        for (int lane = 0; lane < warp.size; ++lane) warp.operands_of<bool>(lane) = barrier.was_any;
    });
    return flag;
}

void sync_block() {
    meet(current->block->barriers[0], 0, false, "sync_block");
}

bool sync_group_any(int barrier, int threads, bool flag) {
    if (barrier < 1 || barrier > 15 || threads <= 0 || threads % WARP_THREADS != 0)
        fail("there is no barrier %d among %d threads", barrier, threads);
    return meet(current->block->barriers[barrier], threads / WARP_THREADS, flag, "sync_group");
}

template <typename Value>
static Value shuffle(Value value, int source_lane) {
    struct Operands {
        Value given, taken;
        int source_lane;
    } mine = {value, value, source_lane & (WARP_THREADS - 1)};
    as_warp("a shuffle", &mine, [](Warp &warp) {
        if (warp.size < WARP_THREADS) fail("a shuffle in a partial warp");
        for (int lane = 0; lane < WARP_THREADS; ++lane) {
            auto &operands = warp.operands_of<Operands>(lane);
            operands.taken = warp.operands_of<Operands>(operands.source_lane).given;
        }
    });
    return mine.taken;
}

int shuffle_from(int value, int lane) {
    return shuffle(value, lane);
}
double shuffle_xor(double value, int lane_mask) {
    return shuffle(value, current->lane() ^ lane_mask);
}

bool elect_one() {
    as_warp("elect_one", nullptr, [](Warp &) {});
    return current->lane() == 0;
}

void wait_for_previous_kernel() {
    current->may_access_global = true;
}

// A warp starts with all that the kernel's launch bounds allow, and can grow only by what others have given up.
void simulator::set_registers(int registers, bool grows) {
    as_warp("setmaxnreg", nullptr, [=](Warp &warp) {
        const int gain = registers - warp.registers;
        if (grows ? gain < 0 : gain > 0) fail("setmaxnreg goes the wrong way, %d to %d", warp.registers, registers);
        u32 &spare = warp.block->spare_registers;
        while (gain > int(spare)) wait_while(spare, spare, "grow_registers_to");
        spare -= gain;
        warp.registers = registers;
    });
}
