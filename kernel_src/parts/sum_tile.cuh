// Sums staged in shared memory in D's order, from where threads store them to D side by side. This serves any
// alignment and any beta, and its loop stays rolled, which keeps compiles short.
#pragma once

#include <parts/epilogue.cuh>
#include <parts/shared_tile.cuh>

constexpr int SUM_BYTES = sizeof(Sum);

// Calls store(place, bytes) for each run that COUNT values along a row make in D's order.
template <int COUNT, typename Store>
INLINE void for_each_run(int row, int column, const Sum *values, Store store) {
    constexpr int RUN = D_ROW_MAJOR ? COUNT : 1;
#pragma unroll
    for (int first = 0; first < COUNT; first += RUN) {
        Sum run[RUN];
#pragma unroll
        for (int lane = 0; lane < RUN; ++lane) run[lane] = values[first + lane];
        store(Place{0, row, column + first}, bit_cast<Bytes<sizeof run>>(run));
    }
}

// Puts a lane's sums into a tile. They lie in their Order over 16 rows of COLUMNS from `corner` on, then over those
// ROW_STEP further down, and so on.
template <typename Order, int COLUMNS, int ROW_STEP, typename Tile, int COUNT>
INLINE void put_sums(const Tile &tile, const Place &corner, u32 lane, const Sum (&sums)[COUNT]) {
    constexpr int RUN = Order::HAS_PAIRS ? 2 : 1, BLOCK = COLUMNS / 2;
#pragma unroll
    for (int index = 0; index < COUNT; index += RUN)
        tile.template put<RUN>(corner.row + index / BLOCK * ROW_STEP + Order::row_of(index % BLOCK, lane),
                               corner.column + Order::column_of(index % BLOCK, lane), sums + index);
}

// A thread's request for some consecutive sums of a tile.
template <int LANES>
struct SumRequest {
    bool wanted;
    SharedAddress address;
    Sum sums[LANES]; // start at zero
};

// Where a tile's sums come from: the block's own shared memory.
struct LocalSums {
    template <int LANES, int BATCH>
    INLINE void read(SumRequest<LANES> (&requests)[BATCH]) const {
#pragma unroll
        for (auto &request : requests) {
            Vector<SUM_TYPE, LANES> sums{};
            if (request.wanted) sums.bytes = load_shared<SUM_BYTES * LANES>(request.address);
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) request.sums[lane] = sums[lane];
        }
    }
};

template <int ROWS, int COLUMNS>
class SumTile {
    static constexpr int LINES = D_ROW_MAJOR ? ROWS : COLUMNS, ELEMENTS = D_ROW_MAJOR ? COLUMNS : ROWS;

  public:
    using Layout = SharedTile<ELEMENTS * SUM_BYTES, LINES, JG_PANEL_BYTES(ELEMENTS *SUM_BYTES, 128)>;

    INLINE explicit SumTile(SharedAddress base) : base(base) {}

    // Puts COUNT values along a row, from a column that is a multiple of COUNT.
    template <int COUNT>
    INLINE void put(u32 row, u32 column, const Sum *values) const {
        for_each_run<COUNT>(row, column, values, [&](const Place &place, const auto &bytes) {
            store_shared(base + Layout::offset(place.line(), place.element() * SUM_BYTES), bytes);
        });
    }

    // Stores the tile's first `columns` columns at `origin`, as far as D reaches. `threads` threads share the work,
    // each with BATCH vectors in flight.
    template <int BATCH, typename Source>
    INLINE void store(const Epilogue &epilogue, const Place &origin, int columns, int thread, int threads,
                      const Source &source) const {
        const Place end = epilogue.end();
        const Place size = {0, smaller(end.row - origin.row, ROWS), smaller(end.column - origin.column, columns)};
        if (size.row <= 0 || size.column <= 0) return;
        const u32 ragged = static_cast<u32>(size.element()) % LANES, whole = size.element() - ragged;
        store_vectors<BATCH>(epilogue, origin, size.line(), whole, thread, threads, source);

#pragma unroll 1
        for (u32 index = thread; ragged && index < size.line() * LANES; index += threads) {
            if (index % LANES >= ragged) continue;
            const u32 line = index / LANES, element = whole + index % LANES;
            SumRequest<1> request[1] = {{true, base + Layout::offset(line, element * SUM_BYTES), {}}};
            source.read(request);
            epilogue.store(origin.moved_in_memory(line, element), request[0].sums);
        }
    }

  private:
    static constexpr int LANES = smaller(16 / SUM_BYTES, D_ALIGN_BYTES / D_BYTES);
    using Stored = Vector<D_TYPE, LANES>;

    const SharedAddress base;

    template <int BATCH, typename Source>
    INLINE void store_vectors(const Epilogue &epilogue, const Place &origin, u32 lines, u32 elements, int thread,
                              int threads, const Source &source) const {
        constexpr u32 PANEL_ELEMENTS = Layout::PANEL_BYTES / SUM_BYTES, ACROSS = PANEL_ELEMENTS / LANES;
        const u32 within_panel = static_cast<u32>(thread) % ACROSS * LANES, step = static_cast<u32>(threads) / ACROSS;

        const GlobalAddress corner = epilogue.address_of(origin);

        // `first` counts lines through all panels. Loads come before stores, so that they overlap each other.
#pragma unroll 1
        for (u32 first = static_cast<u32>(thread) / ACROSS; first < Layout::PANELS * LINES; first += BATCH * step) {
            SumRequest<LANES> requests[BATCH];
            Place places[BATCH];
            GlobalAddress addresses[BATCH];
            Epilogue::Addend<LANES> addends[BATCH] = {};
#pragma unroll
            for (int turn = 0; turn < BATCH; ++turn) {
                const u32 index = first + turn * step, panel = Layout::PANELS == 1 ? 0 : index / LINES;
                const u32 line = index - panel * LINES, element = panel * PANEL_ELEMENTS + within_panel;
                requests[turn] = {
                    line < lines && element < elements, base + Layout::offset(line, element * SUM_BYTES), {}};
                places[turn] = origin.moved_in_memory(line, element);
                addresses[turn] = corner + line * epilogue.line_bytes() + element * D_BYTES;
                if (requests[turn].wanted && epilogue.reads_c())
                    addends[turn] = epilogue.load_addend<LANES>(places[turn]);
            }
            source.read(requests);
#pragma unroll
            for (int turn = 0; turn < BATCH; ++turn) {
                const Stored stored =
                    epilogue.finish<D_ROW_MAJOR>(places[turn], requests[turn].sums, epilogue.reads_c(), addends[turn]);
                if (requests[turn].wanted) store_global(addresses[turn], stored.bytes);
            }
        }
    }
};
