// ptx/cluster.cuh: the cluster's barrier, and mbarriers.
#include "machine.hpp"

#include <ptx/cluster.cuh>
#include <ptx/memory.cuh>

#include <algorithm>

using namespace simulator;

// What an mbarrier's place in shared memory holds, so that overwriting it shows. Its state is kept aside.
static constexpr u64 BARRIER_MARK = 0x7265697272616221;
static constexpr int MAX_COUNT = (1 << 20) - 1;

ClusterAddress in_block(SharedAddress address, int rank) {
    return rank << RANK_SHIFT | (address & OFFSET_MASK);
}

// Takes the arrivals that the running block now knows to have landed off its list.
template <typename Predicate>
static void confirm_arrivals(Predicate has_landed) {
    std::vector<RemoteArrival> &arrivals = current->block->arrivals_in_flight;
    arrivals.erase(std::remove_if(arrivals.begin(), arrivals.end(), has_landed), arrivals.end());
}

static void join_cluster_barrier(Warp &warp) {
    if (warp.at_cluster_barrier) fail("arrive_at_cluster twice, with no wait between");
    warp.at_cluster_barrier = true;
    warp.cluster_generation = cluster.barrier.generation;
    ++cluster.barrier.arrived;
    cluster.barrier.open_if_complete();
}

void arrive_at_cluster() {
    as_warp("arrive_at_cluster", nullptr, [](Warp &warp) {
        for (Block &block : cluster.blocks)
            for (RemoteArrival &arrival : block.arrivals_in_flight)
                if (arrival.sender == &warp && !arrival.released_in) arrival.released_in = cluster.barrier.generation;
        join_cluster_barrier(warp);
    });
}

void arrive_at_cluster_relaxed() {
    as_warp("arrive_at_cluster_relaxed", nullptr, join_cluster_barrier);
}

void wait_for_cluster() {
    as_warp("wait_for_cluster", nullptr, [](Warp &warp) {
        if (!warp.at_cluster_barrier) fail("wait_for_cluster with no arrival before it");
        wait_while(cluster.barrier.generation, warp.cluster_generation, warp.instruction);
        warp.at_cluster_barrier = false;
        confirm_arrivals([&](const RemoteArrival &arrival) {
            return arrival.released_in && *arrival.released_in <= warp.cluster_generation;
        });
    });
}

MemoryBarrier &simulator::memory_barrier_at(ClusterAddress address) {
    if (memcmp(cluster_bytes(address, sizeof BARRIER_MARK), &BARRIER_MARK, sizeof BARRIER_MARK) != 0)
        fail("the mbarrier at %#x is not initialised, or was overwritten", address);
    return block_at(address).memory_barriers.at(address & OFFSET_MASK);
}

bool simulator::end_phase_if_complete(MemoryBarrier &barrier) {
    if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return false;
    barrier.missing_arrivals = barrier.arrivals;
    barrier.parity ^= 1;
    ++barrier.ended_phases;
    return true;
}

void initialise_barrier(SharedAddress barrier, int arrivals) {
    if (arrivals < 1 || arrivals > MAX_COUNT) fail("an mbarrier cannot count %d arrivals", arrivals);
    memcpy(shared_bytes(barrier, sizeof BARRIER_MARK), &BARRIER_MARK, sizeof BARRIER_MARK);
    current->block->memory_barriers[barrier & OFFSET_MASK] = {arrivals, arrivals, 0, 0, {}, 0};
}

// Those who waited run before the thread goes on, so what it released too early is overwritten in time to show.
static void arrive_at(ClusterAddress address, int bytes) {
    MemoryBarrier &barrier = memory_barrier_at(address);
    if (barrier.missing_arrivals == 0) fail("more arrivals than the mbarrier at %#x counts in a phase", address);
    if (bytes < 0 || bytes > MAX_COUNT - barrier.missing_bytes) fail("an mbarrier cannot count %d more bytes", bytes);
    barrier.missing_bytes += bytes;
    --barrier.missing_arrivals;
    if (end_phase_if_complete(barrier)) give_way();
}

static void note_if_remote(ClusterAddress barrier) {
    if (Block &block = block_at(barrier); &block != current->block)
        block.arrivals_in_flight.push_back(
            {current->warp, barrier & OFFSET_MASK, memory_barrier_at(barrier).ended_phases, std::nullopt});
}

void arrive_in_cluster(ClusterAddress barrier) {
    note_if_remote(barrier);
    arrive_at(barrier, 0);
}

// The bytes land at once, so a reader that skips the wait is caught only when it runs ahead of this thread.
void store_async(ClusterAddress address, const Bytes<16> &stored, ClusterAddress barrier) {
    if (&block_at(address) != &block_at(barrier)) fail("the mbarrier of store_async is not in the target's block");
    memcpy(cluster_bytes(address, sizeof stored), &stored, sizeof stored);
    note_if_remote(barrier);
    MemoryBarrier &state = memory_barrier_at(barrier);
    state.missing_bytes -= int{sizeof stored};
    if (end_phase_if_complete(state)) give_way();
}

// The copies land at once, so a reader that skips the wait is caught only when it runs ahead of this thread.
void arrive_after_copies(SharedAddress barrier) {
    Block &block = *current->block;
    std::vector<size_t> chunks;
    for (const auto &[group, copy] : current->copies) {
        check_free_for_copy(block, copy.target, copy.bytes);
        chunks.push_back((shared_bytes(copy.target, copy.bytes) - block.shared.data()) / CHUNK_BYTES);
    }
    commit_copies();
    wait_for_copies(0);
    for (const size_t chunk : chunks) block.writes[chunk].is_announced = true;
    arrive(barrier);
}

void arrive_expecting(SharedAddress barrier, int bytes) {
    check_own_block(barrier);
    arrive_at(barrier, bytes);
}

bool has_phase_ended(SharedAddress barrier, int parity) {
    check_own_block(barrier);
    return memory_barrier_at(barrier).parity != u32(parity);
}

void wait_for_phase(SharedAddress barrier, int parity) {
    check_own_block(barrier);
    if (parity != 0 && parity != 1) fail("%d is not a parity", parity);
    const MemoryBarrier &state = memory_barrier_at(barrier);
    wait_while(state.parity, parity, "wait_for_phase");
    current->has_fenced = false;
    confirm_arrivals([&](const RemoteArrival &arrival) {
        return arrival.barrier_offset == (barrier & OFFSET_MASK) && arrival.phase < state.ended_phases;
    });
}
