// Loads and stores vectors of a row, at any alignment.
#pragma once

#include <arguments/rows.h>
#include <parts/arithmetic.cuh>
#include <parts/types.cuh>

template <int TYPE>
using RowVector = Vector<TYPE, JG_ROW_LANES>;

template <int TYPE>
struct RowType {
    static constexpr int VALUE = TYPE, BYTES = Format<TYPE>::BITS / 8, PIECE_BYTES = smaller(JG_ROW_LANES * BYTES, 16);
};

// Calls visit(RowType<TYPE>{}) for f16, bf16 or f32.
template <typename Visit>
INLINE void with_float_type(int type, const Visit &visit) {
    if (type == BF16)
        visit(RowType<BF16>{});
    else if (type == F16)
        visit(RowType<F16>{});
    else
        visit(RowType<F32>{});
}

template <int TYPE>
INLINE GlobalAddress address_in(const jg_rows &rows, i64 row, i64 column) {
    return rows.address + row * rows.line_bytes + column * RowType<TYPE>::BYTES;
}

template <int TYPE>
INLINE RowVector<TYPE> load_aligned_vector(GlobalAddress address) {
    RowVector<TYPE> vector;
#pragma unroll
    for (int byte = 0; byte < RowVector<TYPE>::BYTES; byte += 16) {
        const Bytes<16> piece = load_global<16>(address + byte);
#pragma unroll
        for (int word = 0; word < 4; ++word) vector.bytes.words[byte / 4 + word] = piece.words[word];
    }
    return vector;
}

// The lanes from `end_column` on are zero.
template <int TYPE>
INLINE RowVector<TYPE> load_vector(const jg_rows &rows, int row, int column, int end_column) {
    constexpr int BYTES = RowType<TYPE>::BYTES;
    const GlobalAddress address = address_in<TYPE>(rows, row, column);
    if (rows.is_aligned && column + JG_ROW_LANES <= end_column) return load_aligned_vector<TYPE>(address);
    RowVector<TYPE> vector = {};
#pragma unroll
    for (int lane = 0; lane < JG_ROW_LANES; ++lane)
        if (column + lane < end_column)
            vector.bytes.words[lane * BYTES / 4] |= load_global<BYTES>(address + lane * BYTES).words[0]
                                                    << lane * BYTES % 4 * 8;
    return vector;
}

template <int TYPE>
INLINE void store_vector(const jg_rows &rows, int row, int column, int end_column, const RowVector<TYPE> &vector) {
    constexpr int BYTES = RowType<TYPE>::BYTES, PIECE_BYTES = RowType<TYPE>::PIECE_BYTES;
    const GlobalAddress address = address_in<TYPE>(rows, row, column);
    if (rows.is_aligned && column + JG_ROW_LANES <= end_column) {
#pragma unroll
        for (int byte = 0; byte < JG_ROW_LANES * BYTES; byte += PIECE_BYTES) {
            Bytes<PIECE_BYTES> piece;
#pragma unroll
            for (int word = 0; word < PIECE_BYTES / 4; ++word) piece.words[word] = vector.bytes.words[byte / 4 + word];
            store_global(address + byte, piece);
        }
        return;
    }
#pragma unroll
    for (int lane = 0; lane < JG_ROW_LANES; ++lane)
        if (column + lane < end_column)
            store_global(address + lane * BYTES,
                         Bytes<BYTES>{{vector.bytes.words[lane * BYTES / 4] >> lane * BYTES % 4 * 8}});
}
