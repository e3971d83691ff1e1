// Sums staged in shared memory in D's order, from where threads store them to D side by side. This serves any
// alignment and any beta, and its loop stays rolled, which keeps compiles short.
#pragma once

#include <parts/epilogue.cuh>
#include <parts/shared_tile.cuh>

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
            const Bytes<4 *LANES> bytes = request.wanted ? load_shared<4 * LANES>(request.address) : Bytes<4 * LANES>{};
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) request.sums[lane] = bit_cast<Sum>(bytes.words[lane]);
        }
    }
};

template <int ROWS, int COLUMNS>
class SumTile {
    static constexpr int LINES = D_ROW_MAJOR ? ROWS : COLUMNS, ELEMENTS = D_ROW_MAJOR ? COLUMNS : ROWS;

  public:
    using Layout = SharedTile<ELEMENTS * 4, LINES, JG_PANEL_BYTES(ELEMENTS * 4, 128)>;

    INLINE explicit SumTile(SharedAddress base) : base(base) {}

    // Puts a lane's four values of the 16 x 8 tensor-core fragment that starts at (row, column).
    template <typename Word>
    INLINE void put_fragment(u32 row, u32 column, u32 lane, const Word *values) const {
        static_assert(sizeof(Word) == 4);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const u32 own_row = row + lane / 4 + 8 * half, own_column = column + lane % 4 * 2;
            const u32 left = bit_cast<u32>(values[2 * half]), right = bit_cast<u32>(values[2 * half + 1]);
            if constexpr (D_ROW_MAJOR) {
                store_shared(base + Layout::offset(own_row, own_column * 4), Bytes<8>{{left, right}});
            } else {
                store_shared(base + Layout::offset(own_column, own_row * 4), Bytes<4>{{left}});
                store_shared(base + Layout::offset(own_column + 1, own_row * 4), Bytes<4>{{right}});
            }
        }
    }

    // Puts DOWN rows of ACROSS fragments each, which start `row_step` rows apart.
    template <int DOWN, int ACROSS, typename Word>
    INLINE void put_fragments(u32 row, u32 row_step, u32 column, u32 lane,
                              const Word (&values)[DOWN * ACROSS * 4]) const {
#pragma unroll
        for (int down = 0; down < DOWN; ++down)
#pragma unroll
            for (int across = 0; across < ACROSS; ++across)
                put_fragment(row + down * row_step, column + across * 8, lane, values + 4 * (down * ACROSS + across));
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
            SumRequest<1> request[1] = {{true, base + Layout::offset(line, element * 4), {}}};
            source.read(request);
            epilogue.store_element(origin.moved_in_memory(line, element), request[0].sums[0]);
        }
    }

  private:
    static constexpr int LANES = smaller(4, D_ALIGN_BYTES / D_BYTES);
    using Stored = Vector<D_TYPE, LANES>;

    const SharedAddress base;

    template <int BATCH, typename Source>
    INLINE void store_vectors(const Epilogue &epilogue, const Place &origin, u32 lines, u32 elements, int thread,
                              int threads, const Source &source) const {
        constexpr u32 PANEL_ELEMENTS = Layout::PANEL_BYTES / 4, ACROSS = PANEL_ELEMENTS / LANES;
        const u32 within_panel = static_cast<u32>(thread) % ACROSS * LANES, step = static_cast<u32>(threads) / ACROSS;

        const GlobalAddress corner = epilogue.address_of(origin);

        // `first` counts lines through all panels. Loads come before stores, so that they overlap each other.
#pragma unroll 1
        for (u32 first = static_cast<u32>(thread) / ACROSS; first < Layout::PANELS * LINES; first += BATCH * step) {
            SumRequest<LANES> requests[BATCH];
            Place places[BATCH];
            GlobalAddress addresses[BATCH];
            Stored addends[BATCH] = {};
#pragma unroll
            for (int turn = 0; turn < BATCH; ++turn) {
                const u32 index = first + turn * step, panel = Layout::PANELS == 1 ? 0 : index / LINES;
                const u32 line = index - panel * LINES, element = panel * PANEL_ELEMENTS + within_panel;
                requests[turn] = {line < lines && element < elements, base + Layout::offset(line, element * 4), {}};
                places[turn] = origin.moved_in_memory(line, element);
                addresses[turn] = corner + line * epilogue.line_bytes() + element * D_BYTES;
                if (requests[turn].wanted && epilogue.reads_d())
                    addends[turn].bytes = load_global<Stored::BYTES>(addresses[turn]);
            }
            source.read(requests);
#pragma unroll
            for (int turn = 0; turn < BATCH; ++turn) {
                const Stored stored =
                    epilogue.finish<D_ROW_MAJOR>(places[turn], requests[turn].sums, epilogue.reads_d(), addends[turn]);
                if (requests[turn].wanted) store_global(addresses[turn], stored.bytes);
            }
        }
    }
};
