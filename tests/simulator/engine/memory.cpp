// Global and shared memory, and ptx/memory.cuh.
#include "machine.hpp"

#include <map>

using namespace simulator;

namespace {

// An address's upper bits number its allocation. No number is used twice, so a stale address finds nothing.
constexpr int NUMBER_SHIFT = 40;
constexpr u64 FIRST_OFFSET = (u64{1} << 32) - 256; // so that an address cut to 32 bits goes wrong at once
constexpr u32 MAX_POLLS = 1 << 20;

std::map<u64, std::vector<u8>> allocations;
u64 last_number;

u64 &atomic_word(GlobalAddress address) {
    if (++current->polls > MAX_POLLS) fail("spins on global memory, for a block that need not be resident");
    return *reinterpret_cast<u64 *>(global_bytes(address, sizeof(u64)));
}

} // namespace

GlobalAddress simulator::allocate(size_t bytes) {
    allocations.try_emplace(++last_number, bytes, GARBAGE);
    return last_number << NUMBER_SHIFT | FIRST_OFFSET;
}

void simulator::release(GlobalAddress address) {
    allocations.erase(address >> NUMBER_SHIFT);
}

GlobalAddress simulator::allocation_near(GlobalAddress address) {
    return address >> NUMBER_SHIFT << NUMBER_SHIFT | FIRST_OFFSET;
}

u8 *simulator::host_view(GlobalAddress address, size_t bytes) {
    const auto found = allocations.find(address >> NUMBER_SHIFT);
    if (found == allocations.end()) return nullptr;
    std::vector<u8> &allocation = found->second;
    const u64 offset = address - allocation_near(address);
    return offset < allocation.size() && bytes <= allocation.size() - offset ? &allocation[offset] : nullptr;
}

u8 *simulator::global_range(GlobalAddress address, size_t bytes) {
    if (u8 *view = host_view(address, bytes)) return view;
    const u64 number = address >> NUMBER_SHIFT;
    fail("access of %zu bytes at %#llx is outside every allocation: at offset %lld of one with %zu bytes", bytes,
         address, i64(address - allocation_near(address)), allocations.count(number) ? allocations[number].size() : 0);
}

void simulator::check_global_access() {
    if (!current->may_access_global) fail("global access before wait_for_previous_kernel in a dependent launch");
}

u8 *simulator::global_bytes(GlobalAddress address, int bytes) {
    check_global_access();
    if (address & (bytes - 1)) fail("misaligned global access of %d bytes at %#llx", bytes, address);
    return global_range(address, bytes);
}

// It may come before wait_for_previous_kernel().
void prefetch_run_to_l2(GlobalAddress address, int bytes) {
    if (bytes <= 0 || (address | bytes) % CHUNK_BYTES)
        fail("a prefetch of %d bytes at %#llx is misaligned", bytes, address);
    (void)global_range(address, bytes);
}

u8 *simulator::bytes_in(Block &block, ClusterAddress address, u32 bytes, u32 align_bytes) {
    const i64 offset = i64{address & OFFSET_MASK} - SHARED_START;
    if (offset < 0 || offset + bytes > i64(block.shared.size()))
        fail("access of %u bytes at %lld is outside the block's %zu of shared memory", bytes, offset,
             block.shared.size());
    if (offset & (align_bytes - 1)) fail("misaligned shared access: %lld is no multiple of %u", offset, align_bytes);
    return &block.shared[offset];
}

Block &simulator::block_at(ClusterAddress address) {
    const u32 rank = address >> RANK_SHIFT;
    if (rank >= cluster.blocks.size()) fail("the cluster has no block of rank %u", rank);
    Block &block = cluster.blocks[rank];
    if (block.live_warps == 0) fail("access to the shared memory of block %d, which has exited", block.index);
    if (&block != current->block && cluster.barrier.generation == 0)
        fail("access to the shared memory of block %d before any cluster barrier", block.index);
    return block;
}

void simulator::check_own_block(SharedAddress address) {
    if (int(address >> RANK_SHIFT) != current->block->rank) fail("%#x is outside the block's shared memory", address);
}

u8 *simulator::shared_bytes(SharedAddress address, int bytes) {
    check_own_block(address);
    return bytes_in(*current->block, address, bytes, bytes);
}

u8 *simulator::shared_bytes_to_read(SharedAddress address, int bytes) {
    u8 *place = shared_bytes(address, bytes);
    current->loads_in_flight[(place - current->block->shared.data()) / SPAN_BYTES] = true;
    return place;
}

u8 *simulator::shared_bytes_to_write(SharedAddress address, int bytes) {
    u8 *place = shared_bytes(address, bytes);
    current->block->writes[(place - current->block->shared.data()) / CHUNK_BYTES] = {current, current->proxy_fences};
    return place;
}

u8 *simulator::cluster_bytes(ClusterAddress address, int bytes) {
    return bytes_in(block_at(address), address, bytes, bytes);
}

// The thread whose ordinary write to the chunk no proxy fence has followed, if there is one.
static const Thread *unfenced_writer(const Block &block, size_t offset) {
    const Block::Write &write = block.writes[offset / CHUNK_BYTES];
    return write.thread && write.thread->proxy_fences == write.proxy_fences ? write.thread : nullptr;
}

const u8 *simulator::published_chunk(u32 offset) {
    Block &block = *current->block;
    const u8 *chunk = bytes_in(block, offset, CHUNK_BYTES, CHUNK_BYTES);
    const bool is_fenced_by_reader =
        current->has_fenced && block.writes[(chunk - block.shared.data()) / CHUNK_BYTES].is_announced;
    if (const Thread *writer = unfenced_writer(block, chunk - block.shared.data()); writer && !is_fenced_by_reader)
        fail("reads what thread %d wrote at %td without fence_async_proxy", writer->index, chunk - block.shared.data());
    return chunk;
}

static void check_no_loads(Spans Thread::*loads, const Block &block, ClusterAddress address, u32 bytes) {
    const u32 start = (address & OFFSET_MASK) - SHARED_START;
    for (u32 span = start / SPAN_BYTES; span * SPAN_BYTES < start + bytes; ++span)
        for (const Thread *reader = block.threads; reader < block.threads + cluster.launch.threads; ++reader)
            if ((reader->*loads)[span])
                fail("a copy to %u overwrites what thread %d of block %d loaded without fence_async_proxy", start,
                     reader->index, block.index);
}

void simulator::check_free_for_copy(const Block &block, ClusterAddress address, u32 bytes) {
    check_no_loads(&Thread::loads_in_flight, block, address, bytes);
}

void simulator::check_free_for_box(const Block &block, ClusterAddress address, u32 bytes) {
    check_free_for_copy(block, address, bytes);
    if (!current->has_fenced) check_no_loads(&Thread::complete_loads, block, address, bytes);
    const u32 start = (address & OFFSET_MASK) - SHARED_START;
    for (u32 offset = start; offset < start + bytes; offset += CHUNK_BYTES)
        if (const Thread *writer = unfenced_writer(block, offset);
            writer && !block.writes[offset / CHUNK_BYTES].is_announced)
            fail("a box overwrites what thread %d wrote at %u without fence_async_proxy", writer->index, offset);
}

u64 load_acquire(GlobalAddress address) {
    return atomic_word(address);
}

u64 compare_and_swap(GlobalAddress address, u64 expected, u64 desired) {
    u64 &word = atomic_word(address);
    const u64 old = word;
    if (old == expected) word = desired;
    return old;
}

u64 fetch_and_add(GlobalAddress address, u64 addend) {
    return (atomic_word(address) += addend) - addend;
}

// The target is garbage from now until a wait covers the copy, so both too early a start and too early a use show.
void simulator::start_copy(SharedAddress target, GlobalAddress source, int bytes, int valid_bytes) {
    if (valid_bytes < 0 || valid_bytes > bytes) fail("copy_async of %d bytes with %d valid", bytes, valid_bytes);
    if (source & (bytes - 1)) fail("misaligned copy_async of %d bytes from %#llx", bytes, source);
    memset(shared_bytes(target, bytes), GARBAGE, bytes);
    Copy &copy = current->copies.start();
    copy.target = target;
    copy.bytes = bytes;
    if (valid_bytes == 0) return;
    check_global_access();
    // As for compute-sanitizer, a copy that reads anything counts with its whole size.
    memcpy(copy.data, global_range(source, bytes), valid_bytes);
}

void commit_copies() {
    current->copies.commit();
}

void simulator::wait_for_copies(int pending_groups) {
    current->copies.wait(pending_groups, [](const Copy &copy) {
        memcpy(shared_bytes_to_write(copy.target, copy.bytes), copy.data, copy.bytes);
    });
}
