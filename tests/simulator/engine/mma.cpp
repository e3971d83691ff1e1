// ptx/mma.cuh, and the product that wgmma shares with it.
#include "machine.hpp"

#include <ptx/numbers.cuh>

using namespace simulator;

namespace {

constexpr int ROWS = 16, COLUMNS = 8; // of a fragment of sums

const auto f16_values = [] {
    std::array<float, 1 << 16> values;
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = widen_f16(u16(bits));
    return values;
}();

template <typename Element, typename Sum, typename Widen>
void multiply_as(const Line *a, const Line *b, int columns, void *const *sums, bool accumulate, Widen widen) {
    constexpr int DEPTH = sizeof(Line) / sizeof(Element);
    using Elements = std::array<Element, DEPTH>;
    typedef Sum Row __attribute__((vector_size(COLUMNS * sizeof(Sum)))); // NOLINT(modernize-use-using): GCC needs it

    Sum left[ROWS][DEPTH];
    for (int row = 0; row < ROWS; ++row) {
        const auto elements = bit_cast<Elements>(a[row]);
        for (int k = 0; k < DEPTH; ++k) left[row][k] = widen(elements[k]);
    }
    for (int fragment = 0; fragment < columns / COLUMNS; ++fragment) {
        Row right[DEPTH];
        const auto elements =
            bit_cast<std::array<Elements, COLUMNS>>(reinterpret_cast<const std::array<Line, COLUMNS> *>(b)[fragment]);
        for (int k = 0; k < DEPTH; ++k)
            for (int column = 0; column < COLUMNS; ++column) right[k][column] = widen(elements[column][k]);
        for (int row = 0; row < ROWS; ++row) {
            Row products = {};
            for (int k = 0; k < DEPTH; ++k) products += left[row][k] * right[k];
            for (int column = 0; column < COLUMNS; ++column) {
                Sum &sum = static_cast<Sum *>(sums[row % 8 * 4 + column / 2])[fragment * 4 + row / 8 * 2 + column % 2];
                sum = accumulate ? sum + products[column] : products[column];
            }
        }
    }
}

struct MatrixOperands {
    u32 *matrices;
    SharedAddress row;
};

// Visits each 16-bit element of the matrices, in shared memory and in its lane's register.
template <typename Locate, typename Move>
void move_matrices(const char *instruction, MatrixOperands mine, int count, bool transposed, Locate locate, Move move) {
    as_warp(instruction, &mine, [=](Warp &warp) {
        if (warp.size < WARP_THREADS) fail("%s in a partial warp", instruction);
        for (int matrix = 0; matrix < count; ++matrix)
            for (int row = 0; row < 8; ++row) {
                u8 *line = locate(warp.operands_of<MatrixOperands>(matrix * 8 + row).row, CHUNK_BYTES);
                for (int column = 0; column < 8; ++column) {
                    const int place = transposed ? column * 8 + row : row * 8 + column;
                    u32 *word = &warp.operands_of<MatrixOperands>(place / 2).matrices[matrix];
                    move(line + column * sizeof(u16), reinterpret_cast<u8 *>(word) + place % 2 * sizeof(u16));
                }
            }
    });
}

} // namespace

void simulator::multiply_lines(TensorInput input, const Line *a, const Line *b, int columns, void *const *sums,
                               bool accumulate) {
    if (input == TensorInput::f16)
        multiply_as<u16, float>(a, b, columns, sums, accumulate, [](u16 bits) { return f16_values[bits]; });
    else if (input == TensorInput::bf16)
        multiply_as<u16, float>(a, b, columns, sums, accumulate, [](u32 bits) { return bit_cast<float>(bits << 16); });
    else // unsigned sums wrap, as the instruction's do
        multiply_as<signed char, u32>(a, b, columns, sums, accumulate, [](int value) { return u32(value); });
}

void simulator::load_matrices(u32 *matrices, SharedAddress row, int count, bool transposed) {
    move_matrices("load_matrices", {matrices, row}, count, transposed, shared_bytes,
                  [](const u8 *shared, u8 *held) { memcpy(held, shared, 2); });
}

// Each row counts as written by the lane that gave its address.
void simulator::store_matrices(const u32 *matrices, SharedAddress row, int count, bool transposed) {
    move_matrices("store_matrices", {const_cast<u32 *>(matrices), row}, count, transposed, shared_bytes,
                  [](u8 *shared, const u8 *held) { memcpy(shared, held, 2); });
    if (current->lane() < 8 * count) shared_bytes_to_write(row, CHUNK_BYTES);
}

void simulator::multiply_warp(TensorInput input, void *sums, const u32 *a, u32 b_low, u32 b_high) {
    struct Operands {
        void *sums;
        const u32 *a;
        u32 b[2];
    } mine = {sums, a, {b_low, b_high}};
    as_warp("multiply_warp", &mine, [=](Warp &warp) {
        if (warp.size < WARP_THREADS) fail("multiply_warp in a partial warp");
        Line a_lines[ROWS], b_lines[COLUMNS];
        void *lane_sums[WARP_THREADS];
        for (int lane = 0; lane < WARP_THREADS; ++lane) {
            const auto &operands = warp.operands_of<Operands>(lane);
            const int line = lane / 4, byte = lane % 4 * 4;
            for (int word = 0; word < 4; ++word)
                memcpy(&a_lines[line + word % 2 * 8][byte + word / 2 * 16], &operands.a[word], 4);
            for (int word = 0; word < 2; ++word) memcpy(&b_lines[line][byte + word * 16], &operands.b[word], 4);
            lane_sums[lane] = operands.sums;
        }
        multiply_lines(input, a_lines, b_lines, COLUMNS, lane_sums, true);
    });
}
