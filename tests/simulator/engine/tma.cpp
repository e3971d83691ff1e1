// ptx/tma.cuh. A load's target is garbage from its start until it lands. A store's source must stay as it is until a
// wait covers it, and reaches global memory only when the cluster has exited.
#include "machine.hpp"

#include <ptx/cluster.cuh>
#include <ptx/tma.cuh>

#include <algorithm>

using namespace simulator;

namespace {

constexpr u32 BOX_ALIGN_BYTES = 128;

u32 line_bytes(const Box &box) {
    return box.map.box[0] * box.map.element_bytes;
}
u32 box_bytes(const Box &box) {
    return line_bytes(box) * box.map.box[1];
}

// Where in shared memory the chunk is that lies `offset` bytes into the box.
u32 chunk_address(const Box &box, u32 offset) {
    return swizzled(box.address + offset, box.map.swizzle_bytes);
}

TensorMap decode(const jg_tensor_map &encoded) {
    const size_t offset = reinterpret_cast<size_t>(&encoded) - reinterpret_cast<size_t>(cluster.launch.argument);
    if (offset >= size_t(cluster.launch.kernel->argument_bytes)) fail("a tensor map is not in the kernel's argument");
    TensorMap map;
    memcpy(static_cast<void *>(&map), &encoded, sizeof map);
    if (map.mark != TensorMap::ENCODED) fail("the tensor map at offset %zu of the argument is not encoded", offset);
    return map;
}

void choose_entry(Box &box, int batch) {
    if (box.map.spans_memory) fail("a box has three coordinates, and its map four sides");
    box.batch = batch;
}

void choose_entry(Box &box, EntryAddress entry) {
    if (!box.map.spans_memory) fail("a box has four coordinates, and its map three sides");
    if (entry.address % CHUNK_BYTES) fail("misaligned box: its entry is at %#llx", entry.address);
    global_bytes(box.map.address, 1); // the H100 reads there for each line outside the tensor
    box.map.address += entry.address - JG_INDIRECT_MAP_BASE(entry.array);
}

template <typename Entry>
Box describe(const jg_tensor_map &map, int inner, int outer, Entry entry, ClusterAddress address) {
    check_global_access();
    Box box = {decode(map), inner, outer, 0, address, {}};
    choose_entry(box, entry);
    if (i64{inner} * box.map.element_bytes % CHUNK_BYTES != 0) fail("misaligned box: it starts at element %d", inner);
    if (box.map.swizzle_bytes > CHUNK_BYTES && line_bytes(box) != box.map.swizzle_bytes)
        fail("boxes narrower than their swizzle are not simulated");
    bytes_in(block_at(address), address, box_bytes(box), BOX_ALIGN_BYTES);
    return box;
}

// Visits the part of each of the box's lines that is inside the tensor, with its offset in the box.
template <typename Visit>
void for_each_line(const Box &box, Visit visit) {
    const TensorMap &map = box.map;
    const i64 first = std::max(box.inner, 0), end = std::min<i64>(i64{box.inner} + map.box[0], i64(map.extents[0]));
    if (first >= end || u64(box.batch) >= map.extents[2]) return;
    for (i64 line = 0; line < map.box[1]; ++line) {
        const u64 outer = box.outer + line;
        if (outer >= map.extents[1]) continue;
        const size_t bytes = (end - first) * map.element_bytes;
        const GlobalAddress start = map.address + box.batch * map.stride_bytes[1] + outer * map.stride_bytes[0];
        visit(global_range(start + first * map.element_bytes, bytes),
              line * line_bytes(box) + (first - box.inner) * map.element_bytes, bytes);
    }
}

void write_box(Block &block, const Box &box, const std::vector<u8> &data) {
    for (u32 offset = 0; offset < data.size(); offset += CHUNK_BYTES) {
        u8 *chunk = bytes_in(block, chunk_address(box, offset), CHUNK_BYTES, CHUNK_BYTES);
        memcpy(chunk, &data[offset], CHUNK_BYTES);
        block.writes[(chunk - block.shared.data()) / CHUNK_BYTES] = {};
    }
}

void start_load(const Box &box, ClusterAddress barrier) {
    const ClusterAddress target = box.address;
    check_free_for_box(block_at(target), target, box_bytes(box));
    write_box(block_at(target), box, std::vector<u8>(box_bytes(box), GARBAGE));
    memory_barrier_at(barrier).loads.push_back(box);
}

} // namespace

void prefetch_map(const jg_tensor_map &map) {
    decode(map);
}

template <typename Entry>
void load_box(SharedAddress target, const jg_tensor_map &map, int inner, int outer, Entry entry, SharedAddress barrier,
              bool /*evicts_first*/) {
    check_own_block(target);
    check_own_block(barrier);
    start_load(describe(map, inner, outer, entry, target), barrier);
}

template <typename Entry>
void multicast_box(SharedAddress target, const jg_tensor_map &map, int inner, int outer, Entry entry,
                   SharedAddress barrier, u16 ranks, bool /*evicts_first*/) {
    for (int rank = 0; ranks >> rank != 0; ++rank)
        if (ranks >> rank & 1)
            start_load(describe(map, inner, outer, entry, in_block(target, rank)), in_block(barrier, rank));
}

// A run is a box of one line.
void load_run(SharedAddress target, GlobalAddress source, int bytes, SharedAddress barrier) {
    check_own_block(target);
    check_own_block(barrier);
    if (bytes <= 0 || bytes % CHUNK_BYTES) fail("load_run of %d bytes", bytes);
    global_bytes(source, CHUNK_BYTES);
    bytes_in(*current->block, target, bytes, CHUNK_BYTES);
    const TensorMap run = {TensorMap::ENCODED, source, {u64(bytes), 1, 1}, {}, {u32(bytes), 1}, 1, CHUNK_BYTES, false};
    start_load({run, 0, 0, 0, target, {}}, barrier);
}

// Stops when the phase ends: the bytes of later loads belong to the next.
void simulator::land_loads(Block &block, MemoryBarrier &barrier) {
    for (bool ended = false; !ended && !barrier.loads.empty(); barrier.loads.erase(barrier.loads.begin())) {
        const Box &box = barrier.loads.front();
        std::vector<u8> data(box_bytes(box));
        for_each_line(box, [&](const u8 *line, size_t offset, size_t bytes) { memcpy(&data[offset], line, bytes); });
        for (size_t offset = 0; box.map.rounds_to_tf32 && offset < data.size(); offset += sizeof(u32)) {
            auto *word = reinterpret_cast<u32 *>(&data[offset]);
            *word = round_to_tf32(*word);
        }
        write_box(block, box, data);
        barrier.missing_bytes -= int(data.size());
        ended = end_phase_if_complete(barrier);
    }
}

template <typename Entry>
void store_box(const jg_tensor_map &map, int inner, int outer, Entry entry, SharedAddress source) {
    check_own_block(source);
    Box &box = current->box_stores.start() = describe(map, inner, outer, entry, source);
    if (inner < 0 || outer < 0 || box.batch < 0) fail("a box store starts at a negative coordinate");
    const u64 chunk_elements = CHUNK_BYTES / box.map.element_bytes; // the H100 clips a line only between chunks
    box.map.extents[0] = (box.map.extents[0] + chunk_elements - 1) / chunk_elements * chunk_elements;
    box.data.resize(box_bytes(box));
    for (u32 offset = 0; offset < box.data.size(); offset += CHUNK_BYTES)
        memcpy(&box.data[offset], published_chunk(chunk_address(box, offset)), CHUNK_BYTES);
    ++current->block->reading_box_stores;
}

#define INSTANTIATE_BOXES(Entry)                                                                                       \
    template void load_box(SharedAddress, const jg_tensor_map &, int, int, Entry, SharedAddress, bool);                \
    template void multicast_box(SharedAddress, const jg_tensor_map &, int, int, Entry, SharedAddress, u16, bool);      \
    template void store_box(const jg_tensor_map &, int, int, Entry, SharedAddress)
INSTANTIATE_BOXES(int);
INSTANTIATE_BOXES(EntryAddress);

void commit_box_stores() {
    current->box_stores.commit();
}

void simulator::wait_for_box_stores(int reading_groups) {
    if (!current->box_stores.empty()) give_way();
    current->box_stores.wait(reading_groups, [](Box &box) {
        for (u32 offset = 0; offset < box.data.size(); offset += CHUNK_BYTES)
            if (memcmp(&box.data[offset], shared_bytes(chunk_address(box, offset), CHUNK_BYTES), CHUNK_BYTES) != 0)
                fail("shared memory at %#x changed while a box store read it", chunk_address(box, offset));
        --current->block->reading_box_stores;
        cluster.unwritten_stores.push_back(std::move(box));
    });
}

void simulator::land_store(const Box &box) {
    for_each_line(box, [&](u8 *line, size_t offset, size_t bytes) { memcpy(line, &box.data[offset], bytes); });
}

void fence_async_proxy() {
    ++current->proxy_fences;
    current->loads_in_flight = current->complete_loads = {};
    current->has_fenced = true;
}
