// Copies operands to aligned workspace, in a form that the fastest kernels can load. On the way it can gather their
// lines, transpose them, and widen them: 4-bit integers to 8-bit ones, or each f32 to a pair of tf32.
//
// Recipe: ELEMENT_BITS, and INDIRECT for both operands.
#include <arguments/repack.h>
#include <parts/convert.cuh>
#include <parts/gathering.cuh>
#include <parts/indirect.cuh>
#include <parts/unaligned_load.cuh>

constexpr int THREADS = JG_REPACK_THREADS;

// `chunk` counts 16 bytes of the target as it would be if it were not widened.
INLINE void store_chunk(const jg_repack_copy &copy, u32 chunk, const Bytes<16> &bytes) {
    if (ELEMENT_BITS == 32 && copy.widens) { // two chunks of high parts, then their low ones
        unzip(bytes, split_f32).each([&](const Bytes<16> &part, int is_low) {
            store_global(copy.target + chunk / 2 * 64ull + is_low * 32 + chunk % 2 * 16, part);
        });
    } else if (ELEMENT_BITS == 4 && copy.widens) {
        Bytes<16> halves[2];
#pragma unroll
        for (int word = 0; word < 8; ++word) {
            const auto lanes = bit_cast<Zip<u32>>(widen_nibbles({{{bytes.words[word / 2]}}}, copy.is_signed));
            halves[word / 4].words[word % 4] = permute_bytes(lanes.first, lanes.second, word % 2 ? 0x7362 : 0x5140);
        }
        store_global(copy.target + chunk * 32ull, halves[0]);
        store_global(copy.target + chunk * 32ull + 16, halves[1]);
    } else {
        store_global(copy.target + chunk * 16ull, bytes);
    }
}

INLINE void start_after_previous_kernel() {
    wait_for_previous_kernel();
    let_next_kernel_start();
}

INLINE void copy_chunks(const jg_repack_copy &copy, int block) {
    constexpr int COUNT = JG_REPACK_CHUNKS_PER_THREAD;
    const int first = block * (COUNT * THREADS) + thread_index();
    GlobalAddress sources[COUNT];
    int valid_bits[COUNT], lines[COUNT], matrices[COUNT];
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        const int chunk = first + turn * THREADS;
        const Division line = divide(chunk, copy.chunks_per_line);
        const Division matrix = divide(line.quotient, copy.lines_per_matrix);
        const i64 byte = line.remainder * 16ll;
        sources[turn] =
            copy.source.begin + matrix.quotient * copy.batch_bytes + matrix.remainder * copy.line_bytes + byte;
        lines[turn] = matrix.remainder;
        matrices[turn] = matrix.quotient;
        valid_bits[turn] = chunk < copy.chunks ? smaller(copy.line_bits - 8 * byte, 128ll) : 0;
    }

    start_after_previous_kernel();
    if (ELEMENT_BITS == 16 && copy.gathering.indices) {
#pragma unroll
        for (int turn = 0; turn < COUNT; ++turn)
            if (valid_bits[turn] > 0)
                sources[turn] += (gathered_line(copy.gathering, lines[turn]) - lines[turn]) * copy.line_bytes;
    }
    jg_span entries[COUNT] = {};
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        if (!INDIRECT || valid_bits[turn] <= 0) continue;
        entries[turn] = span_of_entry(copy.source, matrices[turn]);
        sources[turn] += entries[turn].begin - copy.source.begin;
    }
    const auto in_reach = [&](int turn) {
        return UnalignedLoad::can_reach(sources[turn], 16, INDIRECT ? entries[turn] : copy.source);
    };
    const auto valid_bytes = [&](int turn) { return (valid_bits[turn] + 7) >> 3; };
    UnalignedLoad loads[COUNT];
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn)
        loads[turn].start(sources[turn] & ~15ull, sources[turn] % 16, valid_bytes(turn), in_reach(turn));
#pragma unroll
    for (int turn = 0; turn < COUNT; ++turn) {
        const int chunk = first + turn * THREADS;
        const Bytes<16> bytes = in_reach(turn) ? loads[turn].finish(sources[turn] % 16)
                                               : gather<ELEMENT_BITS>(sources[turn], valid_bytes(turn));
        if (chunk < copy.chunks) store_chunk(copy, chunk, first_bits(bytes, valid_bits[turn]));
    }
}

// A thread takes one word of each of the source's lines that make up a few chunks of the target's, and so has as many
// target lines as a word has elements. A warp reads runs of 64 bytes, and writes whole sectors.
template <int BITS>
INLINE void transpose_chunks(const jg_repack_copy &copy, int block) {
    constexpr int PER_WORD = 32 / BITS, CHUNK_LINES = 4 * PER_WORD, TURNS = JG_TRANSPOSE_TURNS(BITS);
    constexpr int TURN_CHUNKS = THREADS / JG_TRANSPOSE_WORDS;
    const Division across = divide(block, copy.blocks_across), down = divide(across.quotient, copy.blocks_down);
    const u32 thread = thread_index();
    const int word = across.remainder * JG_TRANSPOSE_WORDS + thread / 32 % 2 * 16 + thread % 16;
    const int first_chunk = down.remainder * (TURNS * TURN_CHUNKS) + thread / 64 * 2 + thread / 16 % 2;
    const int valid_bytes = smaller((copy.line_bits + 7) / 8 - 4ll * word, 4ll);
    const i64 first_line = i64{first_chunk} * CHUNK_LINES;
    const int valid_lines = smaller<i64>(copy.source_lines - first_line, TURNS * TURN_CHUNKS * CHUNK_LINES);
    GlobalAddress source =
        copy.source.begin + down.quotient * copy.batch_bytes + first_line * copy.line_bytes + 4ll * word;

    u32 words[TURNS * CHUNK_LINES];
    clear(words);
    const auto for_each_line = [&](auto load) {
#pragma unroll
        for (int index = 0; index < TURNS * CHUNK_LINES; ++index) {
            const int line = index / CHUNK_LINES * (TURN_CHUNKS * CHUNK_LINES) + index % CHUNK_LINES;
            if (line < valid_lines) words[index] |= load(source + line * copy.line_bytes);
        }
    };
    start_after_previous_kernel();
    if (INDIRECT) source += address_in_array(copy.source.begin, down.quotient) - copy.source.begin;
    if (valid_bytes == 4 && (source | copy.line_bytes) % 4 == 0) {
        for_each_line([](GlobalAddress address) { return load_global<4>(address).words[0]; });
    } else {
#pragma unroll 1
        for (int byte = 0; byte < valid_bytes; ++byte)
            for_each_line([=](GlobalAddress address) { return load_global<1>(address + byte).words[0] << 8 * byte; });
    }

#pragma unroll
    for (int square = 0; square < 4 * TURNS; ++square) transpose_words<BITS>(words + square * PER_WORD);
#pragma unroll
    for (int index = 0; index < TURNS * PER_WORD; ++index) {
        const int chunk = first_chunk + index / PER_WORD * TURN_CHUNKS, line = word * PER_WORD + index % PER_WORD;
        const u32 *own = words + index / PER_WORD * CHUNK_LINES + index % PER_WORD;
        if (chunk < copy.chunks_per_line.value && line < copy.lines_per_matrix.value)
            store_chunk(copy, (down.quotient * copy.lines_per_matrix.value + line) * copy.chunks_per_line.value + chunk,
                        {{own[0], own[PER_WORD], own[2 * PER_WORD], own[3 * PER_WORD]}});
    }
}

KERNEL(jitgemm_repack, jg_repack_arguments, THREADS, ELEMENT_BITS == 1 ? 1 : ELEMENT_BITS == 4 ? 2 : 3) {
    const bool copies_a = block_index() < arguments.a_blocks;
    const jg_repack_copy &copy = copies_a ? arguments.a : arguments.b;
    const int block = block_index() - (copies_a ? 0 : arguments.a_blocks);
    if constexpr (JG_REPACK_TRANSPOSES(ELEMENT_BITS))
        if (copy.transposes) return transpose_chunks<smaller(ELEMENT_BITS, 32)>(copy, block);
    copy_chunks(copy, block);
}
