// The kernels' building blocks, each by itself, on the simulator.
#define A_TYPE 1
#define B_TYPE 1
#define MATH 0
#define K_IN_ORDER 0
#define A_K_MAJOR 1
#define B_K_MAJOR 1
#define A_ALIGN_BYTES 16
#define B_ALIGN_BYTES 16
#define A_SCALING 0
#define GROUPED 0
#define GATHERED 0
#define INDIRECT 0
#define B_SCALING 0
#define WEIGHT_BITS 0
#define WEIGHT_KIND 0
#define GATE_SCALE_RUN 1
#define GATED 0
#define TILE_M 64
#define TILE_N 64
#define TILE_K_BYTES 64
#define SWIZZLE_BYTES 64
#include <direct.hpp>

#include <parts/convert.cuh>
#include <parts/stage.cuh>
#include <parts/tile_iterator.cuh>

#include <criterion/criterion.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

Test(vector, has_the_traits_of_its_type) {
    using Halves = Vector<BF16, 8>;
    using Octets = Vector<I8, 4>;
    cr_expect(Halves::LANES == 8 && Halves::BITS == 16 && sizeof(Halves) == 16);
    cr_expect(Octets::LANES == 4 && Octets::BITS == 8 && sizeof(Octets) == 4);
    cr_expect((std::is_same_v<Halves::Scalar, float> && std::is_same_v<Octets::Scalar, int>));
}

Test(vector, packs_its_first_lane_lowest_and_rounds_to_even) {
    const auto halves = Vector<F16, 4>::from({1.0F, -2.0F, 2049.0F, 2051.0F});
    cr_expect(halves.bytes.words[0] == 0xc000'3c00 && halves.bytes.words[1] == 0x6802'6800);
    cr_expect(halves[0] == 1 && halves[1] == -2 && halves[2] == 2048 && halves[3] == 2052);
    cr_expect_eq((Vector<BF16, 1>::from({259.0F})[0]), 260);

    const auto octets = Vector<I8, 4>::from({1, -1, 127, -128});
    cr_expect_eq(octets.bytes.words[0], 0x807f'ff01);
    cr_expect(octets[0] == 1 && octets[1] == -1 && octets[2] == 127 && octets[3] == -128);
    cr_expect_eq((Vector<I32, 2>::from({5, INT32_MIN})[1]), INT32_MIN);
    cr_expect_eq((Vector<F32, 2>::from({5.0F, 0.1F})[1]), 0.1F);
}

Test(vector, packs_lanes_of_four_bits_and_of_one) {
    using Nibbles = Vector<I4, 8>;
    using Bits = Vector<B1, 128>;
    cr_expect(Nibbles::BITS == 4 && sizeof(Nibbles) == 4 && Bits::BITS == 1 && sizeof(Bits) == 16);
    const auto nibbles = Nibbles::from({1, -2, 7, -8, 0, 3, -1, 5});
    cr_expect_eq(nibbles.bytes.words[0], 0x5f30'87e1);
    cr_expect(nibbles[1] == -2 && nibbles[2] == 7 && nibbles[3] == -8 && nibbles[7] == 5);
    const Vector<U4, 8> unsigned_nibbles = {nibbles.bytes};
    cr_expect(unsigned_nibbles[1] == 14 && unsigned_nibbles[3] == 8);

    const auto bits = Vector<B1, 64>::from({1, 0, 1, 1});
    cr_expect(bits.bytes.words[0] == 0b1101 && bits.bytes.words[1] == 0);
    const Bits top = {{{0, 0, 0, 0x8000'0000}}};
    cr_expect(top[127] == 1 && top[126] == 0);
}

Test(vector, holds_f64_and_saturates_floats_to_i8) {
    cr_expect_eq((Vector<F64, 2>::from({5.0, 0.1})[1]), 0.1);
    cr_expect_eq((Vector<I8, 4>::from({2.5F, -3.5F, 127.5F, -1e9F}).bytes.words[0]), 0x807f'fc02);
}

Test(zip, visits_both_fragments_and_takes_a_fragment_apart) {
    Zip<Vector<U8, 4>> both = {};
    both.each([](Vector<U8, 4> &fragment, int which) { fragment = Vector<U8, 4>::from({which, 255, 0, 0}); });
    cr_expect(both.first[0] == 0 && both.second[0] == 1 && both.first[1] == 255 && both.second[1] == 255);
    const Zip<Bytes<16>> halves = unzip({{0x10002, 0, 0, 0x30004}}, [](u32 word) {
        return Zip<u32>{word >> 16, word & 7};
    });
    cr_expect(halves.first.words[0] == 1 && halves.second.words[0] == 2);
    cr_expect(halves.first.words[3] == 3 && halves.second.words[3] == 4);
}

Test(zip, the_parts_of_an_f32_are_tf32_numbers_that_add_up_to_it) {
    std::mt19937 random(1);
    for (int round = 0; round < 100000; ++round) {
        const auto value = bit_cast<float>(u32(random()));
        if (!(std::fabs(value) > 0x1p-100F) || std::isinf(value)) continue;
        const Zip<u32> parts = split_f32(bit_cast<u32>(value));
        const double sum = double(bit_cast<float>(parts.first)) + bit_cast<float>(parts.second & -TF32_UNIT);
        if (parts.first % TF32_UNIT != 0 || std::fabs(sum / value - 1) > 0x1p-21) cr_assert_fail("%a", value);
    }
}

Test(convert, widens_nibbles_with_or_without_their_signs) {
    const Vector<U4, 8> nibbles = {{{0x5f30'87e1}}};
    for (const bool is_signed : {false, true}) {
        const auto octets = widen_nibbles(nibbles, is_signed);
        for (int lane = 0; lane < 8; ++lane)
            cr_expect_eq((lane % 2 ? octets.second : octets.first)[lane / 2],
                         is_signed && nibbles[lane] >= 8 ? nibbles[lane] - 16 : nibbles[lane]);
    }
}

template <int TYPE>
static void check_transpose() {
    constexpr int SIDE = 32 / Type<TYPE>::BITS;
    std::array<u32, SIDE> rows;
    std::generate(rows.begin(), rows.end(), std::mt19937(TYPE));
    std::array<u32, SIDE> columns = rows;
    transpose_words<Type<TYPE>::BITS>(columns.data());
    const auto element = [](u32 word, int lane) { return Vector<TYPE, SIDE>{{{word}}}[lane]; };
    for (int row = 0; row < SIDE; ++row)
        for (int column = 0; column < SIDE; ++column)
            cr_assert_eq(element(columns[column], row), element(rows[row], column));
}

Test(swizzle, transposes_squares_of_bytes_nibbles_and_bits) {
    check_transpose<I8>();
    check_transpose<U4>();
    check_transpose<B1>();
}

Test(arithmetic, shares_cover_every_thing_once) {
    for (int things = 1; things < 40; ++things)
        for (int takers = 1; takers <= things; ++takers) {
            const jg_shares shares = {things / takers, things % takers};
            cr_assert(share_start(shares, 0) == 0 && share_start(shares, takers) == things);
            for (int thing = 0; thing < things; ++thing) {
                const int taker = share_holding(shares, thing);
                cr_assert(share_start(shares, taker) <= thing && thing < share_start(shares, taker + 1));
            }
        }
}

template <int PANEL_BYTES>
static void check_layout() {
    using Layout = SharedTile<256, 16, PANEL_BYTES>;
    std::set<u32> offsets;
    for (u32 byte = 0; byte < 256; byte += 16) {
        std::set<u32> banks;
        for (u32 line = 0; line < 16; ++line) {
            offsets.insert(Layout::offset(line, byte));
            if (line < 8) banks.insert(Layout::offset(line, byte) % 128);
        }
        cr_expect_eq(banks.size(), 8, "eight lines of a %d-byte panel share banks", PANEL_BYTES);
    }
    cr_expect(offsets.size() == 256 && *offsets.rbegin() == Layout::BYTES - 16);
}

Test(shared_tile, is_dense_and_free_of_bank_conflicts) {
    check_layout<32>();
    check_layout<64>();
    check_layout<128>();
}

// Walks all of K for one block of a matrix whose elements count up from 1, and that ends where its allocation does.
template <typename Tile, bool ASYNC>
static void check_walk(int mn_extent, int depth, int first_mn, int padding, int skipped) {
    constexpr int THREADS = 64, STEP = Tile::ALIGN_BYTES / 2;
    const int length = Tile::element_of(mn_extent, depth), ld = divide_up(length + padding, STEP) * STEP;
    std::vector<u16> elements(skipped * STEP + (Tile::line_of(mn_extent, depth) - 1) * ld + length);
    std::iota(elements.begin(), elements.end(), 1);
    const GlobalAddress start = upload(elements);

    const int k_tiles = divide_up(depth, TILE_K);
    jg_iterator_arguments steps = {};
    steps.span = {start + skipped * Tile::ALIGN_BYTES, start + 2 * elements.size()};
    steps.line_bytes = i64{2} * ld;
    steps.pass_bytes = THREADS / (Tile::Layout::PANEL_BYTES / 16) * steps.line_bytes;
    steps.k_tile_bytes = TILE_K * (Tile::K_MAJOR ? 2 : steps.line_bytes);
    steps.mn_extent = mn_extent;
    steps.last_k_tile = k_tiles - 1;
    steps.last_depth = depth - steps.last_k_tile * TILE_K;

    int wrong = 0;
    const auto inspect = [&](int k_tile) {
        for (int index = thread_index(); index < Tile::MN * TILE_K; index += THREADS) {
            const int row = index / TILE_K, column = index % TILE_K, mn = first_mn + row, k = k_tile * TILE_K + column;
            const u32 offset = Tile::Layout::offset(Tile::line_of(row, column), 2 * Tile::element_of(row, column));
            const int place = skipped * STEP + Tile::line_of(mn, k) * ld + Tile::element_of(mn, k);
            wrong +=
                load_shared<2>(shared_base() + offset).words[0] != (mn < mn_extent && k < depth ? elements[place] : 0);
        }
    };

    DirectLaunch launch;
    launch.threads = THREADS;
    launch.shared_bytes = Tile::Layout::BYTES;
    const std::string report = launch.run([&] {
        TileIterator<Tile, THREADS, ASYNC> iterator(steps, thread_index(), 0, first_mn, 0, k_tiles);
        for (int step = 0; step < k_tiles; ++step) {
            iterator.start_copy(shared_base());
            commit_copies();
            iterator.finish_copy(shared_base());
            wait_until_copies_pending<0>();
            sync_block();
            inspect((step ? step : k_tiles) - 1); // the partial tile comes first
            sync_block();
            step ? iterator.advance_to(step + 1) : iterator.leave_first_tile(1);
        }
    });
    cr_assert(report.empty() && wrong == 0, "%d x %d from %d, ld %d, aligned to %d: %d wrong elements. %s", mn_extent,
              depth, first_mn, ld, Tile::ALIGN_BYTES, wrong, report.c_str());
    simulator::release(start);
}

template <int MN, bool K_MAJOR, int ALIGN_BYTES, bool ASYNC>
static void check_walks() {
    std::minstd_rand random(MN + ALIGN_BYTES);
    for (int depth = 1; depth <= 3 * TILE_K + 1; ++depth) {
        const int mn_extent = 1 + int(random()) % (2 * MN), first_mn = mn_extent > MN && random() % 2 ? MN : 0;
        const int padding = int(random() % 9), skipped = int(random() % 8);
        check_walk<OperandTile<F16, MN, K_MAJOR, ALIGN_BYTES>, ASYNC>(mn_extent, depth, first_mn, padding, skipped);
    }
}

Test(tile_iterator, copies_and_masks_k_major_tiles) {
    check_walks<64, true, 16, true>();
    check_walks<24, true, 4, true>();
    check_walks<40, true, 2, false>();
}

Test(tile_iterator, copies_and_masks_mn_major_tiles) {
    check_walks<64, false, 16, true>();
    check_walks<16, false, 8, true>();
    check_walks<40, false, 2, false>();
}
