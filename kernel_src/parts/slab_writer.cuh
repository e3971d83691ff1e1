// Stores a warpgroup's accumulators to D and the other outputs, one slab at a time, through a ring of buffers in shared
// memory.
//
// Recipe: SLAB_BUFFERS, DEFER_STORES.
#pragma once

#include <parts/accumulator_tile.cuh>
#include <parts/gate.cuh>
#include <parts/row_writer.cuh>
#include <parts/slab.cuh>
#include <parts/tile_columns.cuh>
#include <ptx/tma.cuh>

// Where D is aligned, and the matrices that the epilogue reads are staged, slabs are finished in registers and leave by
// TMA. With DEFER_STORES they wait in registers, and leave one by one during the next tile's main loop. Otherwise they
// leave through a RowWriter or an AccumulatorTile.
template <typename Slabs>
class SlabWriter {
    using Order = typename Slabs::Order;
    static constexpr int THREADS = JG_WARPGROUP_THREADS, ROWS = Slabs::ROWS, WIDTH = Slabs::WIDTH, SLABS = Slabs::COUNT;
    static constexpr int BUFFER_BYTES =
        JG_SLAB_BUFFER_BYTES(WIDTH, larger(ACCUMULATOR_BYTES, OperandSet<WRITTEN_MATRICES>::WIDEST_BYTES));
    static_assert(SLAB_BUFFERS >= 2, "one barrier a slab is enough only if the next slab goes elsewhere");

    using Accumulators = Accumulator[HALVES * ROWS * WIDTH / THREADS];
    using Slab = Outputs<2>[Slabs::PAIRS];

  public:
    static constexpr int BYTES = SLAB_BUFFERS * BUFFER_BYTES;
    static constexpr int HELD_REGISTERS = DEFER_STORES ? SLABS * sizeof(Slab) / 4 : 0;

    // `maps` are those of the written matrices.
    INLINE SlabWriter(const jg_tensor_map *maps, Epilogue &epilogue, SharedAddress buffers, int thread, int barrier)
        : maps(maps), epilogue(epilogue), buffers(buffers), thread(thread), barrier(barrier) {}

    // No slab of an earlier tile may still be held. `stages` has the tile's staged matrices: see TileStages in
    // hopper_consumer.cuh.
    template <typename Stages>
    INLINE void store(const Accumulators &accumulators, const Place &origin, const Stages &stages) {
        if (D_ALIGN_BYTES == 16 && (STAGE_OPERANDS || !epilogue.reads_matrices()) && !has_ragged_edge(origin) &&
            !has_stray_matrix(epilogue, origin.batch))
            return store_by_tma(accumulators, origin, stages);
        stages.skip();
        stages.wait_for_buffers();
        if constexpr (JG_STORES_ROWS(WIDTH, D_BYTES, D_ROW_MAJOR, D_ALIGN_BYTES) &&
                      OperandSet<WRITTEN_MATRICES>::COUNT == 1) {
            static_assert(THREADS / WARP_THREADS * RowWriter<WIDTH>::BYTES <= BYTES);
            const RowWriter<WIDTH> rows(epilogue, buffers + warp_row() / 16 * RowWriter<WIDTH>::BYTES, lane());
            if (!epilogue.reads_matrices()) return rows.store(accumulators, origin.moved(warp_row(), 0));
        }
        store_by_threads(accumulators, origin);
    }

    INLINE bool holds_slabs() const { return DEFER_STORES && next_held < SLABS; }

    INLINE void send_held_slab() {
        for_each_operand<DEFER_STORES ? WRITTEN_MATRICES : 0>([&](auto matrix) {
#pragma unroll
            for (int slab = 0; slab < SLABS; ++slab)
                if (slab == next_held) Slabs::template write<decltype(matrix)>(buffer_address(), thread, held[slab]);
            send<decltype(matrix)>(Slabs::place_of(held_origin, next_held), held_end_line);
        });
        ++next_held;
    }

    INLINE void flush() {
#pragma unroll 1
        while (holds_slabs()) send_held_slab();
#pragma unroll
        for (Slab &slab : held) clear(slab); // tells the compiler that their registers are free
    }

    INLINE void close() {
        flush();
        if (thread == 0) wait_until_box_stores_reading<0>();
    }

  private:
    const jg_tensor_map *const maps;
    Epilogue &epilogue;
    const SharedAddress buffers;
    const int thread, barrier;
    int buffer = 0;
    Slab held[DEFER_STORES ? SLABS : 1] = {};
    Place held_origin = {};
    int held_end_line = 0, next_held = SLABS;

    INLINE int lane() const {
        return thread & (WARP_THREADS - 1);
    }
    INLINE int warp_row() const {
        return static_cast<u32>(thread) / WARP_THREADS * 16;
    }
    INLINE SharedAddress buffer_address() const {
        return buffers + buffer * BUFFER_BYTES;
    }
    INLINE void next_buffer() {
        buffer = buffer + 1 == SLAB_BUFFERS ? 0 : buffer + 1;
    }

    // TMA clips a line only at a multiple of 16 bytes, and would overwrite whatever follows an output's last element.
    // And the window of send() cannot slide above D.
    INLINE bool has_ragged_edge(const Place &origin) const {
        if (GROUPED && epilogue.end().line() < Slabs::LINES) return true;
        const int end = epilogue.end().element();
        return (end & (16 / OperandSet<WRITTEN_MATRICES>::NARROWEST_BYTES - 1)) != 0 &&
               origin.moved(ROWS, WIDTH).element() > end;
    }

    template <typename Stages>
    INLINE void finish(const Accumulators &accumulators, const Place &origin, int slab,
                       const TileColumns<WIDTH> &columns, const Stages &stages, Slab &finished) {
        const Place corner = Slabs::place_of(origin, slab);
        const bool has_inputs = stages_matrices(epilogue);
        Inputs<2> inputs[Slabs::PAIRS];
        clear(inputs);
        if (has_inputs) stages.read(slab, inputs);

        Values<2> values;
#pragma unroll
        for (int pair = 0; pair < Slabs::PAIRS; ++pair) {
            const Place own = Slabs::place_of_element(thread, 2 * pair), place = corner.moved(own.row, own.column);
            const int first_lanes_column = Order::column_of(2 * pair, 0);
            if (pair == 0 || first_lanes_column != Order::column_of(2 * pair - 2, 0))
                columns.hand_out(Slabs::column_of(slab) + own.column, Slabs::column_of(slab) + first_lanes_column,
                                 values);
            epilogue.load_vectors<true, VECTOR_KINDS & ~COLUMN_KIND>(place, values);
            Accumulator halves[HALVES][2];
            take_halves<WIDTH>(accumulators, (slab / Slabs::ACROSS * WIDTH + Slabs::column_of(slab)) / 2 + 2 * pair,
                               halves);
            const int left = epilogue.columns_left(place.moved(0, -first_lanes_column)); // which a row's pairs share
            const int stored_lanes = !D_ROW_MAJOR ? left - first_lanes_column : left > first_lanes_column ? 2 : 0;
            finished[pair] = epilogue.finish(values, halves, stored_lanes, has_inputs, inputs[pair]);
        }
    }

    // With groups, TMA must clip a box at its group's end. So the map's lines are only those of one box, and its third
    // side slides that window down D line by line. A box that should lose lines starts so much later
    // in a window that is so much earlier.
    template <typename Matrix>
    INLINE void send(const Place &place, int end_line) {
        fence_async_proxy();
        if (thread == 0) wait_until_box_stores_reading<SLAB_BUFFERS - 2>();
        sync_group(barrier, THREADS); // this buffer is whole, and the next one is free
        if (thread == 0) {
            const jg_tensor_map &map = maps[OperandSet<operands_before(WRITTEN_MATRICES, Matrix::INDEX)>::COUNT];
            const int clipped = larger(place.line() + Slabs::LINES - end_line, 0);
            const auto send_box = [&](SharedAddress source, int element, int line) {
                if (!GROUPED)
                    store_box(map, element, line, box_entry<Matrix>(epilogue, place.batch), source);
                else if (clipped < Slabs::LINES)
                    store_box(map, element, clipped, line - clipped, source);
            };
            Slabs::template for_each_box<Matrix>(buffer_address(), place, send_box);
            commit_box_stores();
        }
        next_buffer();
    }

    INLINE void write_and_send(const Slab &slab, const Place &place) {
        for_each_operand<WRITTEN_MATRICES>([&](auto matrix) {
            Slabs::template write<decltype(matrix)>(buffer_address(), thread, slab);
            send<decltype(matrix)>(place, epilogue.end().line());
        });
    }

    // With staged matrices, all slabs are finished before the first leaves. That frees their stages for the next tile
    // soonest, and a matrix that is updated in place is read before two slabs that overlap write it.
    template <typename Stages>
    INLINE void store_by_tma(const Accumulators &accumulators, const Place &origin, const Stages &stages) {
        const TileColumns<WIDTH> columns(epilogue, origin, lane());
        if constexpr (DEFER_STORES) {
#pragma unroll
            for (int slab = 0; slab < SLABS; ++slab) finish(accumulators, origin, slab, columns, stages, held[slab]);
            held_origin = origin, held_end_line = epilogue.end().line(), next_held = 0;
        } else {
            constexpr int AT_ONCE = STAGE_OPERANDS ? SLABS : 1;
#pragma unroll
            for (int first = 0; first < SLABS; first += AT_ONCE) {
                Slab finished[AT_ONCE];
#pragma unroll
                for (int slab = 0; slab < AT_ONCE; ++slab)
                    finish(accumulators, origin, first + slab, columns, stages, finished[slab]);
                if (first == 0) stages.wait_for_buffers();
#pragma unroll
                for (int slab = 0; slab < AT_ONCE; ++slab)
                    write_and_send(finished[slab], Slabs::place_of(origin, first + slab));
            }
        }
    }

    // A gate's two halves take two buffers at once, and so a second barrier. So do the rows of a misaligned D, which
    // leave the faster the longer they are.
    INLINE void store_by_threads(const Accumulators &accumulators, const Place &origin) {
        constexpr int NARROW = JG_SLAB_COLUMNS(WIDTH, ACCUMULATOR_BYTES);
        constexpr bool JOINS_BUFFERS =
            D_ROW_MAJOR && D_ALIGN_BYTES < 16 && !GATED && NARROW * ACCUMULATOR_BYTES == 128 && WIDTH > NARROW;
        constexpr int STEPS = divide_up(WIDTH, JOINS_BUFFERS ? SLAB_BUFFERS * NARROW : NARROW);
        constexpr int STEP = divide_up(WIDTH, STEPS * NARROW) * NARROW, COUNT = ROWS / JG_WGMMA_ROWS * STEPS;
        if (D_ALIGN_BYTES == 16 && thread == 0) wait_until_box_stores_reading<0>(); // in time for the second buffer
        if (D_ALIGN_BYTES == 16 && GATED) sync_group(barrier, THREADS);
#pragma unroll 1
        for (int slab = 0; slab < COUNT; ++slab) {
            const int first = slab % STEPS * STEP;
            const Place corner = origin.moved(slab / STEPS * JG_WGMMA_ROWS, first);
            if (GROUPED && corner.line() >= epilogue.end().line()) continue;
            const AccumulatorTile<JG_WGMMA_ROWS, STEP> tile(GATED || JOINS_BUFFERS ? buffers : buffer_address());
            Accumulator own[HALVES][STEP / 2] = {};
            const auto put_own = [&] {
#pragma unroll
                for (int half = 0; half < HALVES; ++half)
                    put_accumulators<Order, STEP, 0>(tile.of_half(half), {0, warp_row(), 0}, lane(), own[half]);
            };
#pragma unroll
            for (int known = 0; known < COUNT; ++known) { // registers can be indexed only by constants
                const int start = known % STEPS * STEP / 2;
                if (known != slab) continue;
                take_halves<WIDTH>(accumulators, known / STEPS * WIDTH / 2 + start, own, WIDTH / 2 - start);
                if (D_ALIGN_BYTES < 16) put_own();
            }
            if (D_ALIGN_BYTES == 16) put_own(); // shorter code, but slower, for what is seldom run
            sync_group(barrier, THREADS);       // this buffer is whole, and every thread is done with the one before
            constexpr int BATCH = smaller(NARROW / 8 << JOINS_BUFFERS,
                                          sizeof(Accumulators) / 4 > 176 || IS_WIDE ? 2 : 4); // as registers allow
            tile.template store<BATCH>(epilogue, corner, smaller(STEP, WIDTH - first), thread, THREADS,
                                       LocalAccumulators{});
            if (GATED || JOINS_BUFFERS)
                sync_group(barrier, THREADS);
            else
                next_buffer();
        }
    }

    static constexpr bool IS_WIDE = GATED || OperandSet<READ_MATRICES>::ALL_BYTES > ACCUMULATOR_BYTES;
};
