// Cuts an emulated product's inputs into slices, and writes their units. If the judge refused them, it copies them for
// the native kernel instead. A tile passes through shared memory, so that any layout is read in whole sectors.
#include <parts/convert.cuh>
#include <parts/emulation.cuh>

constexpr int THREADS = JG_SLICE_THREADS, RUN = JG_SLICE_RUN, RUNS_PER_LINE = JG_SLICE_DEPTH / RUN;
constexpr int TURNS = JG_SLICE_CHANNELS * JG_SLICE_DEPTH / THREADS;
using Run = Real[RUN];

// A gap after each run, and an odd line, spread both directions over the banks.
INLINE constexpr u32 offset_of(u32 channel, u32 k) {
    return (channel * JG_SLICE_LINE_ELEMENTS + k + k / RUN) * Element::BYTES;
}

// A thread takes a place along the input's lines, in every few of them.
template <bool IS_K_MAJOR>
INLINE void load_tile(const jg_emulated_input &input, int first_channel, int first_k, int end_k) {
    constexpr u32 WIDTH = IS_K_MAJOR ? JG_SLICE_DEPTH : JG_SLICE_CHANNELS, STEP = THREADS / WIDTH;
    const u32 along = thread_index() % WIDTH, line = thread_index() / WIDTH;
    const int channel = IS_K_MAJOR ? line : along, k = IS_K_MAJOR ? along : line;
    const int channels_left = input.channels - first_channel - channel, k_left = end_k - first_k - k;
    const int lines_left = channels_left <= 0 || k_left <= 0 ? 0 : IS_K_MAJOR ? channels_left : k_left;
    Real values[TURNS];
    load_elements(values, address_in(input, first_channel + channel, first_k + k),
                  STEP * (IS_K_MAJOR ? input.channel_bytes : input.k_bytes), divide_up(lines_left, STEP));
    static_assert(IS_K_MAJOR || STEP % RUN == 0);
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn)
        store_shared(shared_base() + offset_of(channel, k) +
                         turn * (IS_K_MAJOR ? offset_of(STEP, 0) : offset_of(0, STEP)),
                     Element::from({values[turn]}).bytes);
}

INLINE Real power_of_two(int exponent) {
    constexpr int FRACTION_BITS = INPUT_TYPE == F64 ? 52 : 23, BIAS = INPUT_TYPE == F64 ? 1023 : 127;
    return bit_cast<Real>(Choose<INPUT_TYPE == F64, u64, u32>(exponent + BIAS) << FRACTION_BITS);
}

// In all of these, `index` is that of the run's first element in a matrix with padded lines.

template <typename Number>
INLINE void store_copy(GlobalAddress slices, i64 index, const Number (&run)[RUN], bool as_pairs) {
    struct Chunks {
        Bytes<16> of[sizeof run / 16];
    };
    const Chunks chunks = bit_cast<Chunks>(run);
#pragma unroll
    for (int chunk = 0; chunk < int(sizeof run / 16); ++chunk) {
        if (sizeof(Number) == 4 && as_pairs)
            unzip(chunks.of[chunk], split_f32).each([&](const Bytes<16> &part, int is_low) {
                store_global(slices + 8 * index + 32 * is_low + 16 * chunk, part);
            });
        else
            store_global(slices + sizeof(Number) * index + 16 * chunk, chunks.of[chunk]);
    }
}

INLINE void store_slices(GlobalAddress slices, i64 index, const float (&run)[RUN], int /*entries*/, i64 /*size*/) {
    const auto high = Vector<F16, RUN>::from(run);
    float rest[RUN];
#pragma unroll
    for (int lane = 0; lane < RUN; ++lane) rest[lane] = add(run[lane], -high[lane]);
    const GlobalAddress target = slices + index / 16 * 64 + index % 16 * 2;
    store_global(target, high.bytes);
    store_global(target + 32, Vector<F16, RUN>::from(rest).bytes);
}

// A whole number plus 2^63 is three limbs, whose sum with their weights modulo anything below 2^8 fits a word.
INLINE void store_slices(GlobalAddress slices, i64 index, const double (&run)[RUN], int moduli, i64 matrix_bytes) {
    constexpr int BITS = 21;
    u32 limbs[RUN][3];
#pragma unroll
    for (int lane = 0; lane < RUN; ++lane) {
        const u64 biased = u64(i64(round_to_whole(run[lane]))) ^ 1ull << 63;
        limbs[lane][0] = biased % (1 << BITS);
        limbs[lane][1] = (biased >> BITS) % (1 << BITS);
        limbs[lane][2] = biased >> 2 * BITS;
    }
#pragma unroll
    for (int place = 0; place < JG_MOST_MODULI; ++place) {
        if (place >= JG_FEWEST_MODULI && place >= moduli) break;
        const u32 modulus = JG_MODULUS(place), middle = (1ull << BITS) % modulus, top = (1ull << 2 * BITS) % modulus;
        const u32 unbias = modulus - (1ull << 63) % modulus;
        u32 residues[RUN];
#pragma unroll
        for (int lane = 0; lane < RUN; ++lane)
            residues[lane] = (limbs[lane][0] + limbs[lane][1] * middle + limbs[lane][2] * top + unbias) % modulus;
        Bytes<RUN> packed;
#pragma unroll
        for (int word = 0; word < RUN / 4; ++word) {
            const u32 *own = residues + 4 * word;
            packed.words[word] =
                permute_bytes(permute_bytes(own[0], own[1], 0x40), permute_bytes(own[2], own[3], 0x40), 0x5410);
        }
        store_global(slices + place * matrix_bytes + index, packed);
    }
}

KERNEL(jitgemm_slice, jg_emulation_arguments, THREADS, 4) {
    const InputBlock block(arguments);
    const jg_emulated_input &input = arguments.inputs[block.side];
    const u32 tiles_along_k = arguments.padded_k / JG_SLICE_DEPTH;
    const int first_channel = block.index / tiles_along_k * JG_SLICE_CHANNELS;
    const int first_k = block.index % tiles_along_k * JG_SLICE_DEPTH;

    wait_for_previous_kernel();
    let_next_kernel_start();
    const int entries = load_global<4>(arguments.verdicts + JG_EMULATED_VERDICT_OFFSET).words[0];
    if (input.is_k_major)
        load_tile<true>(input, first_channel, first_k, arguments.k);
    else
        load_tile<false>(input, first_channel, first_k, arguments.k);
    sync_block();
#pragma unroll 1
    for (u32 task = thread_index(); task < JG_SLICE_CHANNELS * RUNS_PER_LINE; task += THREADS) {
        const int channel = first_channel + task / RUNS_PER_LINE, k = task % RUNS_PER_LINE * RUN;
        if (channel >= input.channels) return;
        const i64 index = i64{channel} * arguments.padded_k + first_k + k;
        Run run;
#pragma unroll
        for (int lane = 0; lane < RUN; ++lane)
            run[lane] = Element{load_shared<Element::BYTES>(shared_base() + offset_of(task / RUNS_PER_LINE, k) +
                                                            lane * Element::BYTES)}[0];
        if (entries == 0) {
            store_copy(input.slices, index, run, block.side == JG_B);
            continue;
        }
        const jg_channel_measure measure = load_measure(input, channel);
        const int exponent = unit_exponent(arguments, measure, entries);
        if (first_k + k == 0) // a unit of 0 cannot overflow beside any other
            store_global(input.units + i64{channel} * Element::BYTES,
                         Element::from({is_all_zero(measure) ? 0 : power_of_two(exponent)}).bytes);
#pragma unroll
        for (Real &value : run) value = multiply(value, power_of_two(-exponent));
        store_slices(input.slices, index, run, entries, i64{input.channels} * arguments.padded_k);
    }
}
