// Accumulators staged in shared memory in D's order, from where threads store them to D side by side. This serves any
// alignment and any beta, and its loop stays rolled, which keeps compiles short.
#pragma once

#include <parts/epilogue.cuh>
#include <parts/shared_tile.cuh>

// Calls store(place, bytes) for each run that COUNT values along a row make in D's order.
template <int COUNT, typename Store>
INLINE void for_each_run(int row, int column, const Accumulator *values, Store store) {
    constexpr int RUN = D_ROW_MAJOR ? smaller(COUNT, 16 / ACCUMULATOR_BYTES) : 1;
#pragma unroll
    for (int first = 0; first < COUNT; first += RUN) {
        Accumulator run[RUN];
#pragma unroll
        for (int lane = 0; lane < RUN; ++lane) run[lane] = values[first + lane];
        store(Place{0, row, column + first}, bit_cast<Bytes<sizeof run>>(run));
    }
}

// Puts a lane's accumulators into a tile. They lie in their Order over 16 rows of COLUMNS from `corner` on, then over
// those ROW_STEP further down, and so on.
template <typename Order, int COLUMNS, int ROW_STEP, typename Tile, int COUNT>
INLINE void put_accumulators(const Tile &tile, const Place &corner, u32 lane,
                             const Accumulator (&accumulators)[COUNT]) {
    constexpr int RUN = Order::HAS_PAIRS ? 2 : 1, BLOCK = COLUMNS / 2;
#pragma unroll
    for (int index = 0; index < COUNT; index += RUN)
        tile.template put<RUN>(corner.row + index / BLOCK * ROW_STEP + Order::row_of(index % BLOCK, lane),
                               corner.column + Order::column_of(index % BLOCK, lane), accumulators + index);
}

// A thread's request for some consecutive accumulators of a tile.
template <int LANES>
struct AccumulatorRequest {
    bool wanted;
    SharedAddress address;
    Accumulator accumulators[HALVES][LANES]; // start at zero
};

// Where a tile's accumulators come from: the block's own shared memory.
struct LocalAccumulators {
    template <int HALF_BYTES, int LANES, int BATCH>
    INLINE void read(AccumulatorRequest<LANES> (&requests)[BATCH]) const {
#pragma unroll
        for (int index = 0; index < BATCH * HALVES; ++index) {
            AccumulatorRequest<LANES> &request = requests[index / HALVES];
            Vector<ACCUMULATOR_TYPE, LANES> loaded{};
            if (request.wanted)
                loaded.bytes = load_shared<ACCUMULATOR_BYTES * LANES>(request.address + index % HALVES * HALF_BYTES);
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) request.accumulators[index % HALVES][lane] = loaded[lane];
        }
    }
};

// A gate's two halves lie one after the other.
template <int ROWS, int COLUMNS>
class AccumulatorTile {
    static constexpr int LINES = D_ROW_MAJOR ? ROWS : COLUMNS, ELEMENTS = D_ROW_MAJOR ? COLUMNS : ROWS;

  public:
    using Layout = SharedTile<ELEMENTS * ACCUMULATOR_BYTES, LINES, JG_PANEL_BYTES(ELEMENTS *ACCUMULATOR_BYTES, 128)>;

    INLINE explicit AccumulatorTile(SharedAddress base) : base(base) {}

    INLINE AccumulatorTile of_half(int half) const { return AccumulatorTile(base + half * Layout::BYTES); }

    // Puts COUNT values along a row, from a column that is a multiple of COUNT.
    template <int COUNT>
    INLINE void put(u32 row, u32 column, const Accumulator *values) const {
        for_each_run<COUNT>(row, column, values, [&](const Place &place, const auto &bytes) {
            store_shared(base + Layout::offset(place.line(), place.element() * ACCUMULATOR_BYTES), bytes);
        });
    }

    // Stores the tile's first `columns` columns at `origin`, as far as D reaches. `threads` threads share the work,
    // each with BATCH vectors in flight, or twice as many short ones.
    template <int BATCH, typename Source>
    INLINE void store(Epilogue &epilogue, const Place &origin, int columns, int thread, int threads,
                      const Source &source) const {
        const Place end = epilogue.end();
        const Place size = {0, smaller(end.row - origin.row, ROWS), smaller(end.column - origin.column, columns)};
        if (size.row <= 0 || size.column <= 0) return;
        const u32 ragged = static_cast<u32>(size.element()) % LANES, whole = size.element() - ragged;
        if constexpr (D_ALIGN_BYTES == 16)
            store_panels<BATCH>(epilogue, origin, size.line(), whole, thread, threads, source);
        else
            store_lines<smaller(BATCH * (LANES * ACCUMULATOR_BYTES < 16 ? 2 : 1), divide_up(LINES, SWIZZLE_LINES))>(
                epilogue, origin, size.line(), whole, thread, threads, source);

#pragma unroll 1
        for (u32 index = thread; ragged && index < size.line() * LANES; index += threads) {
            if (index % LANES >= ragged) continue;
            const u32 line = index / LANES, element = whole + index % LANES;
            AccumulatorRequest<1> request[1] = {{true, base + Layout::offset(line, element * ACCUMULATOR_BYTES), {}}};
            source.template read<Layout::BYTES>(request);
            epilogue.store(origin.moved_in_memory(line, element), request[0].accumulators);
        }
    }

  private:
    static constexpr int LANES = smaller(16 / ACCUMULATOR_BYTES, D_RUN_ALIGN_BYTES / D_BYTES);

    const SharedAddress base;

    static constexpr u32 SECTOR_BYTES = 32, SWIZZLE_LINES = 8;

    // A vector of the tile, and its place in D, also as the epilogue is to find it in memory.
    template <typename Where>
    struct Spot {
        bool is_inside;
        u32 offset;
        Place place;
        Where in_memory;
    };

    // For an aligned D. Threads take a panel's lines side by side.
    template <int BATCH, typename Source>
    INLINE void store_panels(Epilogue &epilogue, const Place &origin, u32 lines, u32 elements, u32 thread, u32 threads,
                             const Source &source) const {
        constexpr u32 PANEL_ELEMENTS = Layout::PANEL_BYTES / ACCUMULATOR_BYTES, ACROSS = PANEL_ELEMENTS / LANES;
        const u32 step = threads / ACROSS;
#pragma unroll 1
        for (u32 first = thread / ACROSS; first < Layout::PANELS * LINES; first += BATCH * step)
            store_spots<BATCH>(epilogue, source, [&](int turn) {
                const u32 index = first + turn * step, panel = Layout::PANELS == 1 ? 0 : index / LINES;
                const u32 line = index - panel * LINES, element = panel * PANEL_ELEMENTS + thread % ACROSS * LANES;
                const Place place = origin.moved_in_memory(line, element);
                return Spot<Place>{line < lines && element < elements,
                                   Layout::offset(line, element * ACCUMULATOR_BYTES), place, place};
            });
    }

    // A sector that two stores each write in part is slow, so for a misaligned D threads take whole lines, each from
    // its first whole sector on and then round to its start. Vectors are short here, and finding their places would
    // take longer than storing them. So a thread's lines lie eight apart, which keeps their swizzle and their place in
    // a sector.
    template <int BATCH, typename Source>
    INLINE void store_lines(Epilogue &epilogue, const Place &origin, u32 lines, u32 elements, u32 thread, u32 threads,
                            const Source &source) const {
        constexpr u32 VECTORS = ELEMENTS / LANES, BAND_LINES = BATCH * SWIZZLE_LINES;
        const u32 first_lines = lines / BAND_LINES * SWIZZLE_LINES + smaller(lines % BAND_LINES, SWIZZLE_LINES);
        const u32 start = epilogue.address_of<JG_D>(origin), line_bytes = epilogue.arguments_of<JG_D>().line_bytes;
#pragma unroll 1
        for (u32 index = thread; index < first_lines * VECTORS; index += threads) {
            const u32 line = index / VECTORS / SWIZZLE_LINES * BAND_LINES + index / VECTORS % SWIZZLE_LINES;
            const u32 head = -(start + line * line_bytes) % SECTOR_BYTES / (LANES * D_BYTES);
            const u32 element = (index + head) % VECTORS * LANES;
            if (element >= elements) continue;
            const u32 offset = Layout::offset(line, element * ACCUMULATOR_BYTES);
            Cursor cursor = epilogue.cursor_at(origin.moved_in_memory(line, element));
            store_spots<BATCH>(epilogue, source, [&](int turn) {
                const u32 down = turn * SWIZZLE_LINES;
                if (turn > 0) epilogue.move_down(cursor, SWIZZLE_LINES);
                return Spot<Cursor>{int(down) < int(lines - line), offset + down * Layout::PANEL_BYTES,
                                    origin.moved_in_memory(line + down, element), cursor};
            });
        }
    }

    // Takes the spots in order. Loads come before stores, so that they overlap each other.
    template <int COUNT, typename Source, typename SpotOf>
    INLINE void store_spots(Epilogue &epilogue, const Source &source, const SpotOf &spot_of) const {
        decltype(spot_of(0)) spots[COUNT];
        AccumulatorRequest<LANES> requests[COUNT];
        Inputs<LANES> inputs[COUNT] = {};
#pragma unroll
        for (int turn = 0; turn < COUNT; ++turn) {
            spots[turn] = spot_of(turn);
            requests[turn] = {spots[turn].is_inside, base + spots[turn].offset, {}};
        }
        if (epilogue.reads_matrices()) {
#pragma unroll
            for (int turn = 0; turn < COUNT; ++turn)
                if (spots[turn].is_inside) inputs[turn] = epilogue.load_inputs<LANES>(spots[turn].in_memory);
        }
        source.template read<Layout::BYTES>(requests);
#pragma unroll
        for (int turn = 0; turn < COUNT; ++turn) {
            Values<LANES> values;
            epilogue.load_vectors<D_ROW_MAJOR>(spots[turn].place, values);
            const Outputs<LANES> outputs =
                epilogue.finish(values, requests[turn].accumulators, spots[turn].is_inside ? LANES : 0,
                                epilogue.reads_matrices(), inputs[turn]);
            if (spots[turn].is_inside) epilogue.store_outputs(spots[turn].in_memory, outputs);
        }
    }
};
