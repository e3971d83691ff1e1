// Slabs: the pieces of 64 rows in which TMA moves a warpgroup's part of D, and of the other matrices of the epilogue.
//
// Recipe: STAGE_OPERANDS.
#pragma once

#include <arguments/hopper.h>
#include <parts/boxes.cuh>
#include <parts/epilogue.cuh>
#include <parts/shared_tile.cuh>

constexpr u32 STAGED_MATRICES = STAGE_OPERANDS ? READ_MATRICES : 0;
using SlabMatrices = OperandSet<WRITTEN_MATRICES | STAGED_MATRICES>;

// A kernel that stages C is legal only where beta is not 0, unless beta is in device memory.
INLINE bool stages_matrices(const Epilogue &epilogue) {
    constexpr bool IS_CERTAIN = !(Operand<JG_ALPHA>::FLAGS & JG_HAS_ADDRESS);
    return STAGE_OPERANDS && (IS_CERTAIN || epilogue.reads_matrices());
}

// The batch entry of a matrix that TMA moves. A C that repeats has one, as has any matrix whose lines groups share out.
template <typename Matrix>
INLINE auto box_entry(const Epilogue &epilogue, int batch) {
    constexpr bool CANNOT_REPEAT = !GROUPED && WRITTEN_MATRICES >> Matrix::INDEX & 1;
    if constexpr (Matrix::FLAGS & JG_IS_INDIRECT)
        return EntryAddress{epilogue.address_of<Matrix::INDEX>(Place{batch, 0, 0}),
                            epilogue.arguments_of<Matrix::INDEX>().address};
    else
        return CANNOT_REPEAT || epilogue.arguments_of<Matrix::INDEX>().batch_bytes ? batch : 0;
}

// Whether threads must move this batch entry's slabs.
INLINE bool has_stray_matrix(const Epilogue &epilogue, int batch) {
    bool has_one = false;
    for_each_operand<D_IS_INDIRECT ? WRITTEN_MATRICES | STAGED_MATRICES : 0>([&](auto matrix) {
        using Own = decltype(matrix);
        if (Own::INDEX == JG_D || stages_matrices(epilogue)) has_one |= is_stray(box_entry<Own>(epilogue, batch));
    });
    return has_one;
}

// A warpgroup has ROWS by WIDTH of D, in accumulators that lie in an Order.
template <int ROW_COUNT, int WIDTH_COUNT, typename AccumulatorOrder, bool USES_WGMMA>
struct Slabs {
    using Order = AccumulatorOrder;
    static constexpr int ROWS = ROW_COUNT, WIDTH = WIDTH_COUNT;
    static constexpr int MOST_COLUMNS = JG_SLAB_COLUMNS(WIDTH, SlabMatrices::WIDEST_BYTES);
    static constexpr int COLUMNS = JG_EVEN_SLAB_COLUMNS(WIDTH, MOST_COLUMNS, D_ROW_MAJOR, USES_WGMMA),
                         ACROSS = divide_up(WIDTH, COLUMNS);
    static constexpr int COUNT = ROWS / JG_WGMMA_ROWS * ACROSS, PAIRS = COLUMNS / 4; // of a thread, in each
    static constexpr int LINES = D_ROW_MAJOR ? JG_WGMMA_ROWS : COLUMNS;

    // A box has one size, so a last slab that would be narrower steps back and covers some columns a second time.
    static INLINE constexpr int column_of(int slab) { return smaller(slab % ACROSS * COLUMNS, WIDTH - COLUMNS); }
    static INLINE Place place_of(const Place &origin, int slab) {
        return origin.moved(slab / ACROSS * JG_WGMMA_ROWS, column_of(slab));
    }

    // The place within a slab of a thread's element.
    static INLINE Place place_of_element(u32 thread, int index) {
        const u32 lane = thread % WARP_THREADS;
        return {0, int(thread / WARP_THREADS * 16 + Order::row_of(index, lane)), int(Order::column_of(index, lane))};
    }

    // Calls move(address, element, line) for each box of a matrix's slab, which lies at `slab` in shared memory.
    template <typename Matrix, typename Move>
    static INLINE void for_each_box(SharedAddress slab, const Place &place, const Move &move) {
        using Own = Layout<Matrix>;
#pragma unroll
        for (int byte = 0; byte < Own::PANELS * Own::PANEL_BYTES; byte += Own::PANEL_BYTES)
            move(slab + Own::unswizzled_offset(0, byte),
                 mapped_elements<8 * Matrix::BYTES>(place.element() + byte / Matrix::BYTES), place.line());
    }

    // These two move a thread's elements of a matrix between its registers and a slab in shared memory.
    template <typename Matrix>
    static INLINE void write(SharedAddress slab, u32 thread, const Outputs<2> (&pairs)[PAIRS]) {
        if constexpr (MOVES_SQUARES<Matrix>) {
#pragma unroll
            for (int first = 0; first < PAIRS; first += 4) {
                u32 squares[4];
#pragma unroll
                for (int pair = first; pair < smaller(first + 4, PAIRS); ++pair)
                    squares[pair - first] = pairs[pair].template get<Matrix::INDEX>().bytes.words[0];
                const SharedAddress line = slab + offset_of_square<Matrix>(thread, first);
                if (first + 4 <= PAIRS)
                    store_matrices<!D_ROW_MAJOR, 4>(line, squares);
                else
                    store_matrices<!D_ROW_MAJOR, 2>(line, squares);
            }
        } else {
#pragma unroll
            for (int pair = 0; pair < PAIRS; ++pair)
                scatter_pieces<RUN_BYTES<Matrix>>(
                    pairs[pair].template get<Matrix::INDEX>().bytes, [&](int byte, const auto &run) {
                        store_shared(slab + offset_of_element<Matrix>(thread, 2 * pair + byte / Matrix::BYTES), run);
                    });
        }
    }

    template <typename Matrix>
    static INLINE void read(SharedAddress slab, u32 thread, Inputs<2> (&pairs)[PAIRS]) {
        constexpr int SQUARE_PAIRS = MOVES_SQUARES<Matrix> ? PAIRS / 4 * 4 : 0;
        if constexpr (SQUARE_PAIRS > 0) {
#pragma unroll
            for (int first = 0; first < SQUARE_PAIRS; first += 4) {
                u32 squares[4];
                load_matrices<!D_ROW_MAJOR>(squares, slab + offset_of_square<Matrix>(thread, first));
#pragma unroll
                for (int square = 0; square < 4; ++square)
                    pairs[first + square].template set<Matrix::INDEX>(Bytes<4>{{squares[square]}});
            }
        }
#pragma unroll
        for (int pair = SQUARE_PAIRS; pair < PAIRS; ++pair)
            pairs[pair].template set<Matrix::INDEX>(gather_pieces<2 * Matrix::BYTES, RUN_BYTES<Matrix>>([&](int byte) {
                return load_shared<RUN_BYTES<Matrix>>(
                    slab + offset_of_element<Matrix>(thread, 2 * pair + byte / Matrix::BYTES));
            }));
    }

  private:
    template <typename Matrix>
    static constexpr int LINE_BYTES = (D_ROW_MAJOR ? COLUMNS : JG_WGMMA_ROWS) * Matrix::BYTES;
    template <typename Matrix>
    using Layout = SharedTile<LINE_BYTES<Matrix>, LINES, smaller(LINE_BYTES<Matrix>, 128)>;

    // Whether ldmatrix and stmatrix serve, which move 8 x 8 squares of 16-bit elements in the tensor cores' order.
    template <typename Matrix>
    static constexpr bool MOVES_SQUARES = Matrix::BYTES == 2 && Order::HAS_SQUARES;
    template <typename Matrix>
    static constexpr int RUN_BYTES = smaller((D_ROW_MAJOR ? 2 : 1) * Matrix::BYTES, 16);

    template <typename Matrix>
    static INLINE u32 offset_of_element(u32 thread, int index) {
        const Place place = place_of_element(thread, index);
        return Layout<Matrix>::offset(place.line(), place.element() * Matrix::BYTES);
    }

    // The offset of the line that a lane names, among the four squares that hold its pairs from `first` on.
    template <typename Matrix>
    static INLINE u32 offset_of_square(u32 thread, int first) {
        const Place square = {0, int(thread / WARP_THREADS * 16 + (thread & 8)), int(4 * first + (thread & 16) / 2)};
        return Layout<Matrix>::offset(square.line() + (thread & 7), square.element() * Matrix::BYTES);
    }
};
