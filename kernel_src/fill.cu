// Fills a matrix from a distribution.
#include <parts/arithmetic.cuh>
#include <parts/probe.cuh>

INLINE double random_value(const jg_fill_arguments &fill, u64 index) {
    const u64 bits = scramble(scramble(fill.seed) + index * 0x9e3779b97f4a7c15);
    const float first = ((bits >> 41) + 0.5f) * 0x1p-23f, second = (bits & 0xffffff) * 0x1p-24f;
    const float standard = fill.kind == JG_FILL_UNIFORM ? first
                                                        : square_root(-2 * smaller(rough_log(first), 0.0f)) *
                                                              rough_cos(6.2831853f * (second - 0.5f));
    const double value = fill.offset + fill.scale * standard;
    return fill.steps_per_unit ? round_to_whole(value * fill.steps_per_unit) / fill.steps_per_unit : value;
}

INLINE double value_at(const jg_fill_arguments &fill, i64 batch, i64 row, i64 column) {
    if (fill.kind == JG_FILL_IDENTITY) return row == column;
    if (fill.kind == JG_FILL_SEQUENTIAL) return fill.offset + row * fill.row_delta + column * fill.column_delta;
    return random_value(fill, (batch * fill.matrix.rows + row) * fill.matrix.columns + column);
}

KERNEL(jitgemm_fill, jg_fill_arguments, JG_PROBE_THREADS, 1) {
    const jg_probe_matrix &matrix = arguments.matrix;
    const i64 lines = matrix.is_row_major ? matrix.rows : matrix.columns;
    const i64 length = matrix.is_row_major ? matrix.columns : matrix.rows;
    for_each_index(matrix.batch * lines * length, length, [&](i64 any_line, i64 element) {
        const i64 batch = any_line < lines ? 0 : any_line / lines, line = any_line - batch * lines;
        const i64 row = matrix.is_row_major ? line : element, column = matrix.is_row_major ? element : line;
        store_bits(matrix.type, address_of(matrix, batch, row, column),
                   bits_of(matrix.type, value_at(arguments, batch, row, column)));
    });
}
