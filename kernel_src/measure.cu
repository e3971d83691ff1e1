// Measures each channel of an emulated product's inputs, for judge.cu and slice.cu.
//
// 32 threads share a channel, and take every 32nd element. Their sums meet in a fixed order, so neither alignment nor
// layout can move a unit.
#include <parts/emulation.cuh>

constexpr int SHARERS = JG_MEASURE_THREADS / JG_MEASURE_CHANNELS, LOADS_AT_ONCE = 8;

// The high word of an f64 is its logarithm in fixed point, to within JG_LOG_ERROR.
constexpr u32 LOG_ONE = 1 << 20, BIAS = 1023;

struct Sums {
    double squares;
    u64 logs; // of the elements that count as no zeros
    u32 greatest, nonzeros;

    INLINE void take(double value) {
        const u64 bits = bit_cast<u64>(magnitude(value));
        const u32 log = bits >> 32;
        squares = multiply_add(value, value, squares);
        greatest = larger(greatest, log | (log == 0 && bits != 0));
        if (log >= LOG_ONE) logs += log, ++nonzeros;
    }

    INLINE void merge(const Sums &other) {
        squares = add(squares, other.squares);
        logs += other.logs;
        greatest = larger(greatest, other.greatest);
        nonzeros += other.nonzeros;
    }

    INLINE jg_channel_measure measure(int k) const {
        const float deficit = float(u64{greatest} * nonzeros - logs) / LOG_ONE + JG_LOG_ERROR * float(nonzeros);
        const float log_greatest = float(int(greatest / 1024) - int(BIAS * LOG_ONE / 1024)) / (LOG_ONE / 1024);
        return {greatest ? log_greatest : LOG_OF_ZERO, float(near_log2(squares) / 2), deficit, k - int(nonzeros)};
    }
};
static_assert(sizeof(Sums) * JG_MEASURE_THREADS == JG_MEASURE_SHARED_BYTES);

struct SumWords {
    Bytes<8> words[sizeof(Sums) / 8];
};

INLINE SharedAddress word_of(int channel, int sharer, int word) {
    return shared_base() + ((word * SHARERS + sharer) * JG_MEASURE_CHANNELS + channel) * 8;
}

KERNEL(jitgemm_measure, jg_emulation_arguments, JG_MEASURE_THREADS, 3) {
    const InputBlock block(arguments);
    const jg_emulated_input &input = arguments.inputs[block.side];
    const u32 thread = thread_index();
    const int own = input.is_k_major ? thread / SHARERS : thread % JG_MEASURE_CHANNELS;
    const int sharer = input.is_k_major ? thread % SHARERS : thread / JG_MEASURE_CHANNELS;
    const int first_channel = block.index * JG_MEASURE_CHANNELS;
    const int channel = smaller(first_channel + own, input.channels - 1);

    wait_for_previous_kernel();
    let_next_kernel_start();
    Sums sums = {};
#pragma unroll 1
    for (int first = sharer; first < arguments.k; first += LOADS_AT_ONCE * SHARERS) {
        Real values[LOADS_AT_ONCE];
        load_elements(values, address_in(input, channel, first), SHARERS * input.k_bytes,
                      divide_up(arguments.k - first, SHARERS));
#pragma unroll
        for (const Real value : values) sums.take(value);
    }

    SumWords shared = bit_cast<SumWords>(sums);
#pragma unroll
    for (int word = 0; word < int(sizeof(Sums) / 8); ++word)
        store_shared(word_of(own, sharer, word), shared.words[word]);
    sync_block();
    if (thread >= JG_MEASURE_CHANNELS || first_channel + int(thread) >= input.channels) return;
    sums = {};
#pragma unroll 4
    for (int other = 0; other < SHARERS; ++other) {
#pragma unroll
        for (int word = 0; word < int(sizeof(Sums) / 8); ++word)
            shared.words[word] = load_shared<8>(word_of(thread, other, word));
        sums.merge(bit_cast<Sums>(shared));
    }
    store_global(input.measures + (first_channel + thread) * 16ll, bit_cast<Bytes<16>>(sums.measure(arguments.k)));
}
