// The operands of the epilogue, as constants, and runs of their elements in registers.
//
// Recipe: GRAPH_OPERANDS, a number for each from D on, as arguments/epilogue.h packs it; READ_MATRICES and
// WRITTEN_MATRICES, a bit for each; D_ROW_MAJOR and D_ALIGN_BYTES.
#pragma once

#include <parts/arithmetic.cuh>
#include <parts/graph.cuh>
#include <parts/types.cuh>

constexpr u32 OPERAND_FIELDS[] = {GRAPH_OPERANDS};

template <int OPERAND>
struct Operand {
    enum {
        INDEX = OPERAND,
        TYPE = field_of(OPERAND_FIELDS[OPERAND - JG_D], 0),
        KIND = field_of(OPERAND_FIELDS[OPERAND - JG_D], 1),
        FLAGS = field_of(OPERAND_FIELDS[OPERAND - JG_D], 2),
        BYTES = Format<TYPE>::BITS / 8,
    };
};

constexpr int D_TYPE = Operand<JG_D>::TYPE, D_BYTES = Operand<JG_D>::BYTES;

// What threads can count on. D_ALIGN_BYTES tells only of the lines of an indirect D.
constexpr bool D_IS_INDIRECT = Operand<JG_D>::FLAGS & JG_IS_INDIRECT;
constexpr int D_RUN_ALIGN_BYTES = D_IS_INDIRECT ? D_BYTES : D_ALIGN_BYTES;

INLINE constexpr int first_operand(u32 set) {
    return set & 1 ? 0 : 1 + first_operand(set >> 1);
}

// Calls visit(Operand<OPERAND>{}) for each in a set, in order.
template <u32 SET, typename Visit>
INLINE void for_each_operand(const Visit &visit) {
    if constexpr (SET != 0) {
        visit(Operand<first_operand(SET)>{});
        for_each_operand<SET & SET - 1>(visit);
    }
}

// Those of a set that come before an operand.
INLINE constexpr u32 operands_before(u32 set, int operand) {
    return set & (1u << operand) - 1;
}

template <u32 SET>
struct OperandSet {
    using Rest = OperandSet<SET & SET - 1>;
    static constexpr int FIRST_BYTES = Operand<first_operand(SET)>::BYTES;
    static constexpr int COUNT = 1 + Rest::COUNT, ALL_BYTES = FIRST_BYTES + Rest::ALL_BYTES;
    static constexpr int WIDEST_BYTES = larger(FIRST_BYTES, Rest::WIDEST_BYTES);
    static constexpr int NARROWEST_BYTES = smaller(FIRST_BYTES, Rest::NARROWEST_BYTES);

    // The bytes of so many elements of each operand, where each operand's start at a multiple of `step`.
    static INLINE constexpr int bytes_of(int elements, int step) {
        return divide_up(elements * FIRST_BYTES, step) * step + Rest::bytes_of(elements, step);
    }
};

template <>
struct OperandSet<0> {
    static constexpr int COUNT = 0, ALL_BYTES = 0, WIDEST_BYTES = 1, NARROWEST_BYTES = 16;
    static INLINE constexpr int bytes_of(int, int) { return 0; }
};

// LANES neighbouring elements of each matrix in a set, as memory holds them.
template <u32 SET, int LANES>
struct Elements {
    u32 words[larger(OperandSet<SET>::bytes_of(LANES, 4) / 4, 1)];

    template <int OPERAND>
    static constexpr int FIRST_WORD = OperandSet<operands_before(SET, OPERAND)>::bytes_of(LANES, 4) / 4;

    template <int OPERAND>
    INLINE Vector<Operand<OPERAND>::TYPE, LANES> get() const {
        Vector<Operand<OPERAND>::TYPE, LANES> vector;
#pragma unroll
        for (int word = 0; word < int(sizeof vector / 4); ++word)
            vector.bytes.words[word] = words[FIRST_WORD<OPERAND> + word];
        return vector;
    }

    template <int OPERAND, int BYTES>
    INLINE void set(const Bytes<BYTES> &bytes) {
#pragma unroll
        for (int word = 0; word < divide_up(BYTES, 4); ++word) words[FIRST_WORD<OPERAND> + word] = bytes.words[word];
    }
};

template <int LANES>
using Inputs = Elements<READ_MATRICES, LANES>;
template <int LANES>
using Outputs = Elements<WRITTEN_MATRICES, LANES>;

// An element of D.
struct Place {
    int batch, row, column;

    INLINE Place moved(int rows, int columns) const { return {batch, row + rows, column + columns}; }

    // The same in the terms of D's memory: lines, and elements along them.
    INLINE int line() const { return D_ROW_MAJOR ? row : column; }
    INLINE int element() const { return D_ROW_MAJOR ? column : row; }
    INLINE Place moved_in_memory(int lines, int elements) const {
        return D_ROW_MAJOR ? moved(lines, elements) : moved(elements, lines);
    }
};

// The pieces in which a run of a matrix can be moved, if the same run of D is aligned to its size.
template <typename Matrix, int LANES>
constexpr int PIECE_BYTES = smaller(LANES *Matrix::BYTES,
                                    larger<int>(Matrix::FLAGS &JG_IS_ALIGNED_AS_D ? D_RUN_ALIGN_BYTES : 1,
                                                Matrix::BYTES));

// These two move BYTES in pieces: load(byte) gives the piece at an offset, and store(byte, piece) takes it.
template <int BYTES, int PIECE, typename Load>
INLINE Bytes<BYTES> gather_pieces(const Load &load) {
    Bytes<BYTES> bytes = {};
#pragma unroll
    for (int byte = 0; byte < BYTES; byte += PIECE) {
        const Bytes<PIECE> piece = load(byte);
#pragma unroll
        for (int word = 0; word < divide_up(PIECE, 4); ++word)
            bytes.words[byte / 4 + word] |= piece.words[word] << byte % 4 * 8;
    }
    return bytes;
}

template <int PIECE, int BYTES, typename Store>
INLINE void scatter_pieces(const Bytes<BYTES> &bytes, const Store &store) {
#pragma unroll
    for (int byte = 0; byte < BYTES; byte += PIECE) {
        Bytes<PIECE> piece;
#pragma unroll
        for (int word = 0; word < divide_up(PIECE, 4); ++word)
            piece.words[word] = bytes.words[byte / 4 + word] >> byte % 4 * 8;
        store(byte, piece);
    }
}
