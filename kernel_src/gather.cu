// Moves a row with each block: from a token to its place among an expert's rows, or to the same row of another matrix.
// On the way it may quantise the row to e4m3 or i8.
//
// Recipe: HAS_FP8.
#include <parts/rows.cuh>

constexpr int VECTORS = 4, STEP_COLUMNS = JG_ROW_THREADS * JG_ROW_LANES; // a thread has so many loads in flight
constexpr int BLOCK_COLUMNS = 128;

// Calls visit(vector, column) for the thread's vectors of a row, and for some past its end, so that warps stay whole.
template <int TYPE, typename Visit>
INLINE void for_each_vector(const jg_gather_arguments &arguments, int row, const Visit &visit) {
#pragma unroll 1
    for (int first = 0; first < arguments.columns; first += VECTORS * STEP_COLUMNS) {
        const int column = first + thread_index() * JG_ROW_LANES;
        RowVector<TYPE> vectors[VECTORS];
#pragma unroll
        for (int step = 0; step < VECTORS; ++step)
            vectors[step] = load_vector<TYPE>(arguments.source, row, column + step * STEP_COLUMNS, arguments.columns);
#pragma unroll
        for (int step = 0; step < VECTORS; ++step)
            if (first + step * STEP_COLUMNS < arguments.columns) visit(vectors[step], column + step * STEP_COLUMNS);
    }
}

// As the bits of an f32, which order magnitudes, and put NaN above all.
template <int TYPE>
INLINE u32 greatest_magnitude(const RowVector<TYPE> &vector) {
    u32 greatest = 0;
#pragma unroll
    for (int lane = 0; lane < JG_ROW_LANES; ++lane) greatest = larger(greatest, bit_cast<u32>(vector[lane]) << 1 >> 1);
    return greatest;
}

// It is never below the least normal number, so a row of zeros divides.
INLINE float scale_for(const jg_gather_arguments &arguments, u32 greatest) {
    return greatest_or_nan(quotient(bit_cast<float>(greatest), arguments.target.type == I8 ? 127.f : 448.f), 0x1p-126f);
}

INLINE void store_scale(const jg_gather_arguments &arguments, int row, int block, float scale) {
    store_global(arguments.scales + row * arguments.scale_row_bytes + block * arguments.scale_block_bytes,
                 bit_cast<Bytes<4>>(scale));
}

// A kernel calls it once.
INLINE u32 greatest_in_block(u32 own) {
    static_assert(JG_ROW_THREADS == 4 * WARP_THREADS);
    const Bytes<4> of_warp = {{greatest_in_warp(own)}};
    if (thread_index() % WARP_THREADS == 0) store_shared(shared_base() + thread_index() / WARP_THREADS * 4, of_warp);
    sync_block();
    const Bytes<16> all = load_shared<16>(shared_base());
    return larger(larger(all.words[0], all.words[1]), larger(all.words[2], all.words[3]));
}

template <int TYPE>
INLINE float scale_row(const jg_gather_arguments &arguments, int source_row, int target_row) {
    u32 greatest = 0;
    for_each_vector<TYPE>(arguments, source_row, [&](const RowVector<TYPE> &vector, int) {
        greatest = larger(greatest, greatest_magnitude(vector));
    });
    const float scale = scale_for(arguments, greatest_in_block(greatest));
    if (thread_index() == 0) store_scale(arguments, target_row, 0, scale);
    return scale;
}

// Half a warp holds a block.
template <int TYPE>
INLINE float scale_block(const jg_gather_arguments &arguments, const RowVector<TYPE> &vector, int row, int column) {
    u32 greatest = greatest_magnitude(vector);
#pragma unroll
    for (int distance = 1; distance < BLOCK_COLUMNS / JG_ROW_LANES; distance *= 2)
        greatest = larger<u32>(greatest, shuffle_from(greatest, thread_index() % WARP_THREADS ^ distance));
    const float scale = scale_for(arguments, greatest);
    if (column % BLOCK_COLUMNS == 0 && column < arguments.columns)
        store_scale(arguments, row, column / BLOCK_COLUMNS, scale);
    return scale;
}

template <int TYPE>
INLINE void quantise_row(const jg_gather_arguments &arguments, int source_row, int target_row) {
    const float of_row = arguments.has_blocks ? 0 : scale_row<TYPE>(arguments, source_row, target_row);
    for_each_vector<TYPE>(arguments, source_row, [&](const RowVector<TYPE> &vector, int column) {
        const float scale = arguments.has_blocks ? scale_block(arguments, vector, target_row, column) : of_row;
        float values[JG_ROW_LANES];
#pragma unroll
        for (int lane = 0; lane < JG_ROW_LANES; ++lane) values[lane] = quotient(vector[lane], scale);
        constexpr int FP8 = HAS_FP8 ? E4M3 : I8;
        const RowVector<I8> bytes = arguments.target.type == I8 ? RowVector<I8>::from(values)
                                                                : bit_cast<RowVector<I8>>(RowVector<FP8>::from(values));
        store_vector(arguments.target, target_row, column, arguments.columns, bytes);
    });
}

INLINE void move_row(const jg_gather_arguments &arguments, int source_row, int target_row) {
    with_float_type(arguments.source.type, [&](auto type) {
        constexpr int TYPE = decltype(type)::VALUE;
        if (arguments.scales) return quantise_row<TYPE>(arguments, source_row, target_row);
        for_each_vector<TYPE>(arguments, source_row, [&](const RowVector<TYPE> &vector, int column) {
            store_vector(arguments.target, target_row, column, arguments.columns, vector);
        });
    });
}

KERNEL(jitgemm_gather, jg_gather_arguments, JG_ROW_THREADS, 8) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const int row = block_index();
    const int source_row = arguments.source_rows ? load_global<4>(arguments.source_rows + 4 * i64{row}).words[0] : row;
    if (!arguments.row_count || u32(row) < load_global<4>(arguments.row_count).words[0])
        move_row(arguments, source_row, row);
}
