// Adds up each token's rows from its experts, times their weights, in f32 and in the order of its slots.
#include <parts/rows.cuh>

constexpr int SLOTS_AT_ONCE = 8; // whose loads are in flight together

struct Slot {
    int row;
    float weight;
};

INLINE Slot load_slot(const jg_combine_arguments &arguments, int token, int own) {
    Slot slot = {JG_NO_ROW, 0};
    if (own >= arguments.top_k) return slot;
    slot.row = load_global<4>(arguments.rows + 4 * (i64{token} * arguments.top_k + own)).words[0];
    const GlobalAddress address =
        arguments.weights + token * arguments.token_weight_bytes + own * arguments.slot_weight_bytes;
    with_float_type(arguments.weight_type, [&](auto type) {
        using Weight = decltype(type);
        slot.weight = Type<Weight::VALUE>::widen(load_global<Weight::BYTES>(address).words[0]);
    });
    return slot;
}

// Takes the whole warp, whose first lanes load a slot each.
template <int TYPE>
INLINE void add_slots(const jg_combine_arguments &arguments, int token, int first, int column,
                      float (&sums)[JG_ROW_LANES]) {
    const Slot own = load_slot(arguments, token, first + thread_index() % SLOTS_AT_ONCE);
    RowVector<TYPE> vectors[SLOTS_AT_ONCE] = {};
#pragma unroll
    for (int index = 0; index < SLOTS_AT_ONCE; ++index) {
        const int row = shuffle_from(own.row, index);
        if (row != JG_NO_ROW && column < arguments.columns)
            vectors[index] = load_aligned_vector<TYPE>(address_in<TYPE>(arguments.source, row, column));
    }
    const int weight_bits = own.row == JG_NO_ROW ? 0 : bit_cast<int>(own.weight);
#pragma unroll
    for (int index = 0; index < SLOTS_AT_ONCE; ++index) {
        const float weight = bit_cast<float>(shuffle_from(weight_bits, index));
#pragma unroll
        for (int lane = 0; lane < JG_ROW_LANES; ++lane)
            sums[lane] = multiply_add(weight, vectors[index][lane], sums[lane]);
    }
}

KERNEL(jitgemm_combine, jg_combine_arguments, JG_ROW_THREADS, 1) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const int token = block_index() / arguments.blocks_per_token;
    const int column = (block_index() % arguments.blocks_per_token * JG_ROW_THREADS + thread_index()) * JG_ROW_LANES;
    float sums[JG_ROW_LANES] = {};
    with_float_type(arguments.source.type, [&](auto type) {
#pragma unroll 1
        for (int first = 0; first < arguments.top_k; first += SLOTS_AT_ONCE)
            add_slots<decltype(type)::VALUE>(arguments, token, first, column, sums);
    });
    with_float_type(arguments.target.type, [&](auto type) {
        store_vector(arguments.target, token, column, arguments.columns, RowVector<decltype(type)::VALUE>::from(sums));
    });
}
