// The kernels' building blocks, each by itself, on the simulator.
#define INPUT_TYPE F16
#define A_K_MAJOR 1
#define B_K_MAJOR 1
#define A_ALIGN_BYTES 16
#define B_ALIGN_BYTES 16
#define TILE_M 64
#define TILE_N 64
#define TILE_K_BYTES 64
#define SWIZZLE_BYTES 64
#include <direct.hpp>

#include <parts/stage.cuh>
#include <parts/tile_iterator.cuh>

#include <criterion/criterion.h>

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
    const auto halves = Vector<F16, 4>::from({1, -2, 2049, 2051});
    cr_expect(halves.bytes.words[0] == 0xc000'3c00 && halves.bytes.words[1] == 0x6802'6800);
    cr_expect(halves[0] == 1 && halves[1] == -2 && halves[2] == 2048 && halves[3] == 2052);
    cr_expect_eq((Vector<BF16, 1>::from({259})[0]), 260);

    const auto octets = Vector<I8, 4>::from({1, -1, 127, -128});
    cr_expect_eq(octets.bytes.words[0], 0x807f'ff01);
    cr_expect(octets[0] == 1 && octets[1] == -1 && octets[2] == 127 && octets[3] == -128);
    cr_expect_eq((Vector<I32, 2>::from({5, INT32_MIN})[1]), INT32_MIN);
    cr_expect_eq((Vector<F32, 2>::from({5, 0.1F})[1]), 0.1F);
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
        TileIterator<Tile, THREADS, ASYNC> iterator(steps, thread_index(), 0, first_mn, k_tiles - 1);
        for (int step = 0; step < k_tiles; ++step) {
            iterator.start_copy(shared_base());
            commit_copies();
            iterator.finish_copy(shared_base());
            wait_until_copies_pending<0>();
            sync_block();
            inspect((step ? step : k_tiles) - 1); // the partial tile comes first
            sync_block();
            step ? iterator.advance() : iterator.rewind(k_tiles - 1);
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
        check_walk<OperandTile<MN, K_MAJOR, ALIGN_BYTES>, ASYNC>(mn_extent, depth, first_mn, padding, skipped);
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
