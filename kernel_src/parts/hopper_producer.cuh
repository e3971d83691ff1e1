// The producer warpgroup of a Hopper block, which fills the ring.
#pragma once

#include <parts/element_loader.cuh>
#include <parts/gather_loader.cuh>
#include <parts/hopper_block.cuh>
#include <parts/scale_loader.cuh>
#include <parts/stray_loader.cuh>
#include <parts/tile_iterator.cuh>

template <typename Tile>
INLINE auto entry_of(const jg_hopper_arguments &arguments, int batch) {
    constexpr bool IS_A = Tile::SIDE == JG_PER_ROW;
    const GlobalAddress array = (IS_A ? arguments.a : arguments.b).span.begin;
    if constexpr (Tile::IS_INDIRECT)
        return EntryAddress{address_in_array(array, batch), array};
    else
        return batch * arguments.box_options[IS_A ? 0 : 1].batch_step;
}

// A thread must outlive its copies.
INLINE void finish_copies() {
    commit_copies();
    wait_until_copies_pending<0>();
}

// What TMA brings of a tile's A and B.
class TileLoader {
  public:
    INLINE TileLoader(const jg_hopper_arguments &arguments, const Block &block, const Place &origin)
        : a(arguments.a_maps, arguments.box_options[0], arguments.d.rows, entry_of<ATile>(arguments, origin.batch),
            origin.row, block.column(), block.ranks_in_row()),
          b(arguments.b_maps, arguments.box_options[1], arguments.d.columns, entry_of<BTile>(arguments, origin.batch),
            origin.column, block.row(), block.ranks_in_column()),
          a_scales(arguments.scales[0], origin.batch, origin.row),
          b_scales(arguments.scales[1], origin.batch, origin.column), with_scales(has_scale_runs(arguments)) {}

    INLINE void load(const Ring &ring, int k_tile) const {
        arrive_expecting(ring.filled(), A_BY_TMA * a.bytes() + B_BY_TMA * b.bytes() +
                                            with_scales * (a_scales.bytes() + b_scales.bytes()));
        if (A_BY_TMA) a.load(ring.tiles(), k_tile * TILE_K, ring.filled());
        if (B_BY_TMA) b.load(ring.tiles() + B_TILE_OFFSET, k_tile * TILE_K, ring.filled());
        if (!with_scales) return;
        a_scales.load(ring.tiles(), k_tile, ring.filled());
        b_scales.load(ring.tiles(), k_tile, ring.filled());
        if (COPIES_BESIDE_RUNS) arrive_after_copies(ring.filled());
    }

    INLINE bool has_strays() const { return MEETS_STRAYS && (is_stray(a.entry) || is_stray(b.entry)); }

    // The whole warpgroup calls it before load(), once its first warp has found the stage empty.
    INLINE void copy_strays(const jg_hopper_arguments &arguments, const Ring &ring, const Place &origin,
                            int k_tile) const {
        constexpr int BARRIER = 1 + CONSUMERS;
        sync_group(BARRIER, GROUP_THREADS);
        copy_if_stray<ATile, GROUP_THREADS>(ring.tiles(), a.entry, arguments.a, origin.row, k_tile, thread_index());
        copy_if_stray<BTile, GROUP_THREADS>(ring.tiles() + B_TILE_OFFSET, b.entry, arguments.b, origin.column, k_tile,
                                            thread_index());
        finish_copies();
        fence_async_proxy();
        sync_group(BARRIER, GROUP_THREADS);
    }

  private:
    const ABoxes a;
    const BBoxes b;
    const ScaleRuns<ATile> a_scales;
    const ScaleRuns<BTile> b_scales;
    const bool with_scales;
};

template <typename Tile>
using Iterator = Choose<LOADS_ELEMENTS, ElementIterator<Tile, GROUP_THREADS>, TileIterator<Tile, GROUP_THREADS, false>>;

// Fills the ring. One thread runs it; or a warp, which it takes to find groups; or the whole warpgroup if an operand is
// misaligned, or may have strays. For aligned lines, only the first warp ever waits for the ring.
INLINE void produce(const jg_hopper_arguments &arguments, const Block &block, int warp) {
    const bool leads = !MEETS_STRAYS || warp == 0;
    Ring ring(arguments.stages);
    Schedule schedule(arguments.schedule, block.worker, block.k_part);
    Work work;
    if (SCHEDULE_READS_MEMORY) wait_for_previous_kernel(); // otherwise the first tile is found during the wait
    bool has_work = schedule.next(work);

    wait_for_previous_kernel();
    if (arguments.pdl == JG_PDL_AT_ONCE) let_next_kernel_start();
    Epilogue epilogue(arguments.d);
    const Operands operands(ring, epilogue);
#pragma unroll 1
    for (; has_work; has_work = schedule.next(work)) {
        const Place origin = block.origin_of(work);
        const TileLoader loader(arguments, block, origin);
        if constexpr (!LOADS_BY_THREADS) {
            if (!leads && !loader.has_strays()) {
                ring.skip(work.k_tiles + operands.stage_count());
                continue;
            }
#pragma unroll 1
            for (int k_tile = work.first_k_tile; k_tile < work.first_k_tile + work.k_tiles; ++k_tile, ring.advance()) {
                if (leads) ring.wait_until_emptied();
                if (WEIGHT_BITS) fence_async_proxy(); // after WeightMultiply's loads from this stage
                if (loader.has_strays()) loader.copy_strays(arguments, ring, origin, k_tile);
                if (leads && (!PRODUCES_BY_WARPS || elect_one())) loader.load(ring, k_tile);
            }
            if (GROUPED) epilogue.end_group_at(work.end_line);
#pragma unroll 1
            for (int stage = 0; stage < operands.stage_count(); ++stage, ring.advance()) {
                if (!leads) continue;
                ring.wait_until_emptied();
                if (WEIGHT_BITS) fence_async_proxy();
                if (PRODUCES_BY_WARPS && !elect_one()) continue;
                operands.load(stage, arguments.matrix_maps + WRITTEN_MAPS, origin);
                if (COPIES_BESIDE_RUNS && has_scale_runs(arguments)) arrive(ring.filled());
            }
        } else {
            const int thread = thread_index();
            Iterator<ATile> a(arguments.a, thread, origin.batch, origin.row, work.first_k_tile, work.k_tiles);
            Iterator<BTile> b(arguments.b, thread, origin.batch, origin.column, work.first_k_tile, work.k_tiles);
#pragma unroll 1
            for (int step = 0; step < work.k_tiles; ++step, ring.advance()) {
                ring.wait_until_emptied();
                if (LOADS_BY_TMA && thread == 0) loader.load(ring, k_tile_at(step, work.first_k_tile, work.k_tiles));
                if constexpr (!A_BY_TMA) a.start_copy(ring.tiles());
                if constexpr (!B_BY_TMA) b.start_copy(ring.tiles() + B_TILE_OFFSET);
                if (!A_BY_TMA) a.finish_copy(ring.tiles());
                if (!B_BY_TMA) b.finish_copy(ring.tiles() + B_TILE_OFFSET);
                if constexpr (LOADS_ELEMENTS) {
                    arrive_after_copies(ring.filled());
                } else {
                    fence_async_proxy();
                    sync_warp();
                    if (thread % WARP_THREADS == 0) arrive(ring.filled());
                }
                if (step == 0)
                    a.leave_first_tile(work.first_k_tile + 1), b.leave_first_tile(work.first_k_tile + 1);
                else
                    a.advance_to(work.first_k_tile + step + 1), b.advance_to(work.first_k_tile + step + 1);
            }
        }
    }
    if (!leads) return;
    if (arguments.pdl == JG_PDL_AFTER_LOADS) let_next_kernel_start();
    if (COPIES_BESIDE_RUNS || LOADS_ELEMENTS) finish_copies();

    // An arrival from another block faults if this one has exited, so the producer stays until the last has landed.
    if constexpr (PLANE_BLOCKS > 1) {
#pragma unroll 1
        for (int stage = 0; stage < arguments.stages; ++stage, ring.advance()) ring.wait_until_emptied();
    }
}

// Likewise where an aligned input is gathered. The whole warpgroup copies that, and any scales that TMA cannot load.
template <typename Tile>
INLINE void produce_gathered(const jg_hopper_arguments &arguments, const Block &block, int warp) {
    constexpr bool IS_A = Tile::SIDE == JG_PER_ROW;
    Ring ring(arguments.stages);
    Schedule schedule(arguments.schedule, block.worker, block.k_part);
    wait_for_previous_kernel();
    if (arguments.pdl == JG_PDL_AT_ONCE) let_next_kernel_start();
#pragma unroll 1
    for (Work work; schedule.next(work);) {
        const Place origin = block.origin_of(work);
        const GatherLoader<Tile, GROUP_THREADS> lines(IS_A ? arguments.a : arguments.b, thread_index(),
                                                      IS_A ? origin.row : origin.column, work.end_line);
        const TileLoader boxes(arguments, block, origin);
        const ScaleLoaders<GROUP_THREADS> scales(arguments.scales, thread_index(), origin.batch, origin.row,
                                                 origin.column);
#pragma unroll 1
        for (int k_tile = work.first_k_tile; k_tile < work.first_k_tile + work.k_tiles; ++k_tile, ring.advance()) {
            ring.wait_until_emptied();
            if (WEIGHT_BITS && warp == 0) fence_async_proxy();
            if (warp == 0 && elect_one()) boxes.load(ring, k_tile);
            if (!has_scale_runs(arguments)) scales.start_copies(ring.tiles(), k_tile);
            lines.start_copy(ring.tiles() + (IS_A ? 0 : B_TILE_OFFSET), k_tile);
            arrive_after_copies(ring.filled());
        }
    }
    if (arguments.pdl == JG_PDL_AFTER_LOADS) let_next_kernel_start();
    finish_copies();
}

// Copies each stage's block scales, walking the schedule and the ring in step with the producer.
template <int THREADS>
INLINE void produce_scales(const jg_hopper_arguments &arguments, const Block &block) {
    Ring ring(arguments.stages);
    Schedule schedule(arguments.schedule, block.worker, block.k_part);
    wait_for_previous_kernel();
    const Epilogue epilogue(arguments.d);
    const int operand_stages = Operands(ring, epilogue).stage_count();
#pragma unroll 1
    for (Work work; schedule.next(work);) {
        const Place origin = block.origin_of(work);
        const ScaleLoaders<THREADS> scales(arguments.scales, thread_index() - WARP_THREADS, origin.batch, origin.row,
                                           origin.column);
#pragma unroll 1
        for (int k_tile = work.first_k_tile; k_tile < work.first_k_tile + work.k_tiles; ++k_tile, ring.advance()) {
            ring.wait_until_emptied();
            scales.start_copies(ring.tiles(), k_tile);
            arrive_after_copies(ring.filled());
        }
#pragma unroll 1
        for (int stage = 0; stage < operand_stages; ++stage, ring.advance()) {
            ring.wait_until_emptied();
            arrive(ring.filled());
        }
    }
    finish_copies();
}
