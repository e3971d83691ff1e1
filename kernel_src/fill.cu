// Fills a matrix from a distribution.
#include <parts/probe.cuh>

// Box and Muller's transform in f32, with noise in the bits that f64 adds.
INLINE double standard_gaussian(u64 bits) {
    const float first = ((bits >> 41) + 0.5f) * 0x1p-23f, second = (bits & 0xffffff) * 0x1p-24f;
    const float square = -2 * rough_log(first);
    const double coarse = square_root(square > 0 ? square : 0) * rough_cos(6.2831853f * (second - 0.5f));
    return bit_cast<double>(bit_cast<u64>(coarse) | scramble(bits) >> 35);
}

INLINE double random_value(const jg_fill_arguments &fill, u64 index) {
    const u64 bits = scramble(scramble(fill.seed) + index * 0x9e3779b97f4a7c15);
    const double standard = fill.kind == JG_FILL_UNIFORM ? (bits >> 11) * 0x1p-53 : standard_gaussian(bits);
    const double value = fill.offset + fill.scale * standard;
    if (fill.drops_mantissa) return bit_cast<double>(bit_cast<u64>(value) & (F64_SIGN | F64_EXPONENT));
    return fill.steps_per_unit ? round_to_whole(value * fill.steps_per_unit) / fill.steps_per_unit : value;
}

INLINE double value_at(const jg_fill_arguments &fill, i64 batch, i64 row, i64 column) {
    if (fill.kind == JG_FILL_IDENTITY) return row == column;
    if (fill.kind == JG_FILL_SEQUENTIAL) return fill.offset + row * fill.row_delta + column * fill.column_delta;
    return random_value(fill, (batch * fill.matrix.rows + row) * fill.matrix.columns + column);
}

// Shares the indices below `count` among the grid, and calls visit(index / length, index % length) for each, with
// few long divisions.
template <typename Visit>
INLINE void for_each_index(i64 count, i64 length, Visit visit) {
    const i64 line_step = JG_PROBE_THREADS / length, element_step = JG_PROBE_THREADS % length;
#pragma unroll 1
    for (i64 run = i64{block_index()} * JG_PROBE_RUN; run < count; run += i64{block_count()} * JG_PROBE_RUN) {
        i64 index = run + thread_index(), line = index / length, element = index - line * length;
#pragma unroll 1
        for (; index < run + JG_PROBE_RUN && index < count; index += JG_PROBE_THREADS) {
            visit(line, element);
            line += line_step;
            element += element_step;
            if (element >= length) element -= length, ++line;
        }
    }
}

INLINE void store_word(GlobalAddress address, int bytes, u64 word) {
    const u32 low = word;
    if (bytes == 1) store_global(address, Bytes<1>{{low}});
    if (bytes == 2) store_global(address, Bytes<2>{{low}});
    if (bytes == 4) store_global(address, Bytes<4>{{low}});
    if (bytes == 8) store_global(address, bit_cast<Bytes<8>>(word));
}

// A thread writes a word at a time: an element, or a byte of smaller ones. A line's last byte keeps its spare bits.
KERNEL(jitgemm_fill, jg_fill_arguments, JG_PROBE_THREADS, 1) {
    const jg_probe_matrix &matrix = arguments.matrix;
    const int bits = matrix.format.bits, word_bytes = (bits + 7) >> 3,
              word_elements = bits == 1   ? 8
                              : bits == 4 ? 2
                                          : 1;
    const i64 lines = matrix.is_row_major ? matrix.rows : matrix.columns;
    const i64 length = matrix.is_row_major ? matrix.columns : matrix.rows;
    const i64 line_words = bits < 8 ? (length * bits + 7) >> 3 : length;
    const i64 word_stride_bytes = word_bytes * (matrix.is_row_major ? matrix.column_stride : matrix.row_stride);
    for_each_index(arguments.copies * matrix.batch * lines * line_words, line_words, [&](i64 any_line, i64 place) {
        const i64 any_batch = any_line < lines ? 0 : any_line / lines, line = any_line - any_batch * lines;
        const i64 copy = matrix.batch == 1 ? any_batch : any_batch / matrix.batch;
        const i64 batch = any_batch - copy * matrix.batch;
        const i64 line_start =
            matrix.is_row_major ? index_of(matrix, batch, line, 0) : index_of(matrix, batch, 0, line);
        const GlobalAddress address =
            matrix.address + copy * arguments.copy_stride_bytes + (line_start * bits >> 3) + place * word_stride_bytes;
        const int count = length - place * word_elements < word_elements ? length & (word_elements - 1) : word_elements;
        u64 word = count < word_elements ? load_global<1>(address).words[0] & ~mask_of(count * bits) : 0;
#pragma unroll 1
        for (int lane = 0; lane < count; ++lane) {
            const i64 element = place * word_elements + lane;
            const i64 row = matrix.is_row_major ? line : element, column = matrix.is_row_major ? element : line;
            word |= bits_of(matrix.format, value_at(arguments, any_batch, row, column)) << lane * bits;
        }
        store_word(address, word_bytes, word);
    });
}
