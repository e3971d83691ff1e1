// The state of the running cluster, which the files of the engine share.
#pragma once

#include "simulator.hpp"

#include <ptx/memory.cuh>
#include <ptx/wgmma.cuh>

#include <array>
#include <bitset>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace simulator {

// As on the H100, a shared address carries its block's rank, and the first KiB is the system's.
constexpr u32 RANK_SHIFT = 24, OFFSET_MASK = (1U << RANK_SHIFT) - 1, SHARED_START = 1024;
constexpr u32 CHUNK_BYTES = 16; // the unit of swizzles

// Loads from shared memory are tracked in spans of the size that stages are aligned to.
constexpr u32 SPAN_BYTES = 1024, MAX_SPANS = 256;
using Spans = std::bitset<MAX_SPANS>;

inline u32 swizzled(u32 address, u32 swizzle_bytes) {
    return address ^ (address >> 3 & (swizzle_bytes - CHUNK_BYTES));
}

// Asynchronous operations, which are committed in groups and end only when a wait demands it.
template <typename Operation>
class Groups {
  public:
    Operation &start() { return operations.emplace_back(committed, Operation{}).second; }
    void commit() { ++committed; }
    bool empty() const { return operations.empty(); }
    void clear() { operations.clear(); }
    auto begin() const { return operations.begin(); }
    auto end() const { return operations.end(); }

    template <typename Finish>
    void wait(int pending_groups, Finish finish) {
        auto next = operations.begin();
        for (; next != operations.end() && next->first < committed - pending_groups; ++next) finish(next->second);
        operations.erase(operations.begin(), next);
    }

  private:
    std::vector<std::pair<i64, Operation>> operations; // with their group
    i64 committed = 0;
};

struct Copy {
    SharedAddress target;
    int bytes;
    u8 data[16];
};

struct Box {
    TensorMap map;
    int inner, outer, batch;
    ClusterAddress address;
    std::vector<u8> data; // of a store: its source when it started
};

// What one row of A, or one column of B, gives to a matrix instruction.
using Line = std::array<u8, 32>;

struct Multiply {
    Inputs inputs;
    bool accumulate, a_in_registers;
    MatrixDescriptor a, b;
    std::vector<Line> a_lines, b_lines; // when it started
    void *accumulators[WARP_THREADS];
};

// A barrier among warps.
struct Barrier {
    int arrived = 0, expected = 0;
    u32 generation = 0;
    bool any = false, was_any = false;

    void open_if_complete();
};

struct MemoryBarrier {
    int arrivals, missing_arrivals, missing_bytes;
    u32 parity; // of the phase in progress
    std::vector<Box> loads;
    u64 ended_phases;
};

struct Thread;
struct Warp;

// An arrival at another block's mbarrier. It counts at once, but may be in flight until that block has waited for the
// end of its phase, or for a cluster barrier that released it.
struct RemoteArrival {
    const Warp *sender;
    u32 barrier_offset;
    u64 phase;
    std::optional<u32> released_in; // a generation of the cluster's barrier
};

struct Block {
    int index, rank, live_warps;
    std::vector<u8> shared;
    const Thread *threads;
    struct Write {
        const Thread *thread;      // null once the chunk holds no ordinary write
        u32 proxy_fences;          // the thread's, at the time
        bool is_announced = false; // by an mbarrier, so the fence of those who wait for it orders a later box or wgmma
    };
    std::vector<Write> writes; // the last to each chunk
    Barrier barriers[16];
    std::map<u32, MemoryBarrier> memory_barriers;
    std::vector<RemoteArrival> arrivals_in_flight; // to this block
    u32 spare_registers;
    int reading_box_stores;
};

struct Warp {
    Block *block;
    Thread *lanes;
    int size, live_lanes, registers;

    // The instruction at which lanes are gathering.
    const char *instruction;
    int arrived;
    u32 generation;
    void *operands[WARP_THREADS];

    bool at_cluster_barrier, multiplies_begun;
    u32 cluster_generation; // at its last arrival
    Groups<Multiply> multiplies;

    template <typename Operands>
    Operands &operands_of(int lane) const {
        return *static_cast<Operands *>(operands[lane]);
    }
};

struct Thread {
    // It cannot run while *awaited is `unchanged`.
    const u32 *awaited;
    u32 unchanged;
    const char *waits_in; // null once it has exited
    std::array<void *, 5> resumption;

    Warp *warp;
    Block *block;
    int index;
    bool may_access_global;
    u32 proxy_fences, polls;

    // Its loads from shared memory since its last proxy fence. A wgmma that takes registers counts as having needed all
    // before it, which are then complete, so that the thread that overwrites them can fence in this one's place.
    Spans loads_in_flight, complete_loads;
    bool has_fenced; // since it last waited at an mbarrier

    Groups<Copy> copies;
    Groups<Box> box_stores;

    int lane() const { return index % WARP_THREADS; }
};

struct Cluster {
    Launch launch;
    std::vector<Block> blocks;
    Barrier barrier;
    std::vector<Box> unwritten_stores;
};

extern Cluster cluster;
extern Thread *current; // null in the scheduler

// ---- scheduler.cpp ----

// Ends the launch with a message that says where the running thread is.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char *format, ...);

void wait_while(const u32 &word, u32 unchanged, const char *instruction);

// Lets every other warp that can run go first.
void give_way();

// Gathers the warp. The last lane to arrive calls `action`, which sees every lane's operands.
template <typename Action>
void as_warp(const char *instruction, void *operands, Action action) {
    Warp &warp = *current->warp;
    if (warp.arrived > 0 && warp.instruction != instruction)
        fail("%s while other lanes of the warp are in %s", instruction, warp.instruction);
    warp.instruction = instruction;
    warp.operands[current->lane()] = operands;
    if (++warp.arrived < warp.size) return wait_while(warp.generation, warp.generation, instruction);
    action(warp);
    warp.arrived = 0;
    ++warp.generation;
}

// ---- memory.cpp ----

// The live block that owns a cluster address. The running thread may reach it.
Block &block_at(ClusterAddress address);

u8 *bytes_in(Block &block, ClusterAddress address, u32 bytes, u32 align_bytes);
u8 *global_range(GlobalAddress address, size_t bytes);
void check_global_access();
void check_own_block(SharedAddress address);

// A chunk of the running block as box stores and wgmma see it, which is only after fence_async_proxy.
const u8 *published_chunk(u32 offset);

// For a copy into these bytes that only an mbarrier orders. They fail unless all ordinary loads from there are complete
// and, for a box, unless a proxy fence has followed all ordinary accesses.
void check_free_for_copy(const Block &block, ClusterAddress address, u32 bytes);
void check_free_for_box(const Block &block, ClusterAddress address, u32 bytes);

// ---- cluster.cpp and tma.cpp ----

MemoryBarrier &memory_barrier_at(ClusterAddress address);
bool end_phase_if_complete(MemoryBarrier &barrier);
void land_loads(Block &block, MemoryBarrier &barrier);
void land_store(const Box &box);

// ---- numbers.cpp ----

constexpr u32 TF32_MASK = ~0U << 13;
u32 round_to_tf32(u32 bits);

// ---- mma.cpp ----

// Puts a lane's words of an mma.sync fragment into its lines: 4 words into the 16 of A, or 2 into the 8 of B.
void place_fragment(const u32 *words, int lane, int line_count, Line *lines);

// accumulators[16 x columns] = a * b, or += with `accumulate`. Each lane's accumulators are mma.sync fragments, one for
// 8 columns.
void multiply_lines(Inputs inputs, const Line *a, const Line *b, int columns, void *const *accumulators,
                    bool accumulate);

} // namespace simulator
