// What the roles of a Hopper block agree on: its geometry, its registers, its place in the grid, and its barriers.
//
// Recipe: CONSUMERS, PING_PONG, CLUSTER_M, CLUSTER_N.
#pragma once

#include <parts/box_loader.cuh>
#include <parts/multiply_by_warps.cuh>
#include <parts/operand_stages.cuh>
#include <parts/ring.cuh>
#include <parts/scale_runs.cuh>
#include <parts/schedule.cuh>
#include <parts/slab_writer.cuh>
#include <parts/warpgroup_multiply.cuh>
#include <parts/weight_multiply.cuh>

constexpr int GROUP_THREADS = JG_WARPGROUP_THREADS, GROUP_WARPS = GROUP_THREADS / WARP_THREADS;
constexpr int TILE_CONSUMERS = PING_PONG ? 1 : CONSUMERS, CONSUMER_ROWS = TILE_M / TILE_CONSUMERS;
constexpr int D_ROWS = D_TILE_M / TILE_CONSUMERS; // of a consumer
static_assert(D_ROWS % JG_WGMMA_ROWS == 0 && (!PING_PONG || CONSUMERS == 2));

// A cluster is `split_k` planes. The blocks of a plane share one K range and multicast to each other.
constexpr int PLANE_BLOCKS = CLUSTER_M * CLUSTER_N;

// Where an input is misaligned, threads load it, and any gathered one: by cp.async if its elements suit that, and else
// through registers. Otherwise they gather by cp.async.
constexpr bool A_BY_TMA = ATile::FITS_BOXES, B_BY_TMA = BTile::FITS_BOXES;
constexpr bool LOADS_BY_THREADS = ATile::ALIGN_BYTES < 16 || BTile::ALIGN_BYTES < 16;
constexpr bool LOADS_ELEMENTS =
    JG_COPIES_ELEMENTS(INPUT_BITS, smaller(ATile::ALIGN_BYTES, BTile::ALIGN_BYTES), GATHERED);
constexpr bool LOADS_BY_REGISTERS = LOADS_BY_THREADS && !LOADS_ELEMENTS;
constexpr bool GATHERS_BY_COPIES = GATHERED && !LOADS_BY_THREADS;
constexpr bool LOADS_BY_TMA = A_BY_TMA || B_BY_TMA;
constexpr bool MEETS_STRAYS =
    (A_BY_TMA && ATile::IS_INDIRECT && ATile::BITS < 128) || (B_BY_TMA && BTile::IS_INDIRECT && BTile::BITS < 128);
constexpr bool PRODUCES_BY_WARPS = GROUPED || MEETS_STRAYS;
static_assert(!MEETS_STRAYS || !LOADS_BY_THREADS);
using ABoxes = BoxLoader<ATile, CLUSTER_N>;
using BBoxes = BoxLoader<BTile, CLUSTER_M>;
static_assert((A_BY_TMA && B_BY_TMA) || PLANE_BLOCKS == 1, "only TMA can multicast");

// Scales come with the boxes if they suit TMA, and are otherwise copied by the warps that it leaves idle.
constexpr int SCALE_THREADS = A_SCALING == NO_SCALES ? 0 : GROUP_THREADS - WARP_THREADS;
constexpr bool COPIES_BESIDE_RUNS = ScaleRuns<ATile>::HAS_COPIES || ScaleRuns<BTile>::HAS_COPIES;
static_assert((!SCALE_THREADS || !LOADS_BY_THREADS) && !(GATHERED && COPIES_BESIDE_RUNS));

INLINE bool has_scale_runs(const jg_hopper_arguments &arguments) {
    return SCALE_THREADS > 0 && arguments.scales_by_tma;
}

constexpr int WARP_ROWS = CONSUMER_ROWS / GROUP_WARPS;

// wgmma reads B as it lies in the stage, so for tf32 that must be K-major, and TMA must have rounded it.
constexpr bool USES_WGMMA = MATH == MATH_TF32 ? B_K_MAJOR && B_BY_TMA : !MULTIPLIES_SCALARS && !MULTIPLIES_F64;
using Multiply =
    Choose<USES_WGMMA, Choose<WEIGHT_BITS != 0, WeightMultiply<CONSUMER_ROWS>, WarpgroupMultiply<CONSUMER_ROWS>>,
           MultiplyByWarps<MultiplyOfWarp<WARP_ROWS, TILE_N, JG_WGMMA_ROWS, true>>>;
using Accumulators = Multiply::Accumulators;
constexpr bool SHARE_IN_TURN = Multiply::TAKES_TURNS && !PING_PONG;
constexpr bool CAN_SKIP_PADDING =
    JG_CAN_SKIP_PADDING(GROUPED == JG_PER_ROW, !GROUPED && SCALES_BLOCKS, TILE_CONSUMERS, REDUCE) && !SHARE_IN_TURN;
using OwnSlabs = Slabs<D_ROWS, D_TILE_N, Multiply::Order, USES_WGMMA>;
using Writer = SlabWriter<OwnSlabs>;
using Operands = OperandStages<OwnSlabs, TILE_CONSUMERS>;
constexpr int WRITTEN_MAPS = OperandSet<WRITTEN_MATRICES>::COUNT,
              MAPS = WRITTEN_MAPS + OperandSet<STAGED_MATRICES>::COUNT;
static_assert(!STAGE_OPERANDS || (A_BY_TMA && B_BY_TMA && D_ALIGN_BYTES == 16 && JG_STORES_SLABS(REDUCE)));

// Large tiles need the registers that a producer with only TMA to drive can spare.
constexpr int D_REGISTERS = sizeof(Accumulators) / 4 + Multiply::REGISTERS + Writer::HELD_REGISTERS;
constexpr int BLOCKS_PER_SM = JG_HOPPER_BLOCKS_PER_SM(CONSUMERS, D_REGISTERS, !A_BY_TMA || !B_BY_TMA);
constexpr int ENTRY_REGISTERS = JG_HOPPER_ENTRY_REGISTERS(CONSUMERS, BLOCKS_PER_SM);
constexpr bool MOVES_REGISTERS =
    CONSUMERS > 1 && BLOCKS_PER_SM == 1 && !LOADS_BY_REGISTERS && D_REGISTERS + 64 > ENTRY_REGISTERS;
constexpr int PRODUCER_REGISTERS = GATHERED                         ? JG_GATHERING_REGISTERS(CONSUMERS)
                                   : MEETS_STRAYS || LOADS_ELEMENTS ? JG_ELEMENT_REGISTERS
                                   : CONSUMERS == 3                 ? 32
                                   : D_REGISTERS >= 192             ? 24
                                                                    : 40;
constexpr int CONSUMER_REGISTERS = ENTRY_REGISTERS + (ENTRY_REGISTERS - PRODUCER_REGISTERS) / CONSUMERS / 8 * 8;

// A block's place in the grid.
struct Block {
    int worker, k_part, in_plane;

    INLINE explicit Block(const jg_hopper_arguments &arguments) {
        const u32 plane = static_cast<u32>(block_index()) / PLANE_BLOCKS;
        const Division cluster =
            REDUCE == JG_REDUCE_CLUSTER_SPLIT_K ? divide(plane, arguments.schedule.split_k) : Division{int(plane), 0};
        worker = cluster.quotient;
        k_part = cluster.remainder;
        in_plane = static_cast<u32>(block_index()) % PLANE_BLOCKS;
    }

    INLINE int row() const { return in_plane % CLUSTER_M; }
    INLINE int column() const { return in_plane / CLUSTER_M; }
    INLINE int rank_of(int plane_row, int plane_column) const {
        return k_part * PLANE_BLOCKS + plane_column * CLUSTER_M + plane_row;
    }

    INLINE u16 ranks_in_row() const {
        u16 ranks = 0;
#pragma unroll
        for (int other = 0; other < CLUSTER_N; ++other) ranks |= 1 << rank_of(row(), other);
        return ranks;
    }
    INLINE u16 ranks_in_column() const {
        return ((1 << CLUSTER_M) - 1) << rank_of(0, column());
    }

    INLINE Place origin_of(const Work &work) const {
        return {work.batch, work.first_row() + (work.tile_row * CLUSTER_M + row()) * D_TILE_M,
                work.first_column() + (work.tile_column * CLUSTER_N + column()) * D_TILE_N};
    }
};

// A cluster barrier that orders no memory, for threads that have written nothing for other blocks to read.
INLINE void meet_cluster() {
    sync_warp();
    arrive_at_cluster_relaxed();
    wait_for_cluster();
}

// A warp initialises barriers one at a time, whichever lanes ask, so all warps share the work.
INLINE void set_up(const jg_hopper_arguments &arguments, int warp) {
    constexpr int WARPS = (CONSUMERS + 1) * GROUP_WARPS;
    if (elect_one()) {
        if (warp == WARPS - 1) {
            if (A_BY_TMA) ABoxes::prefetch_maps(arguments.a_maps, arguments.d.rows);
            if (B_BY_TMA) BBoxes::prefetch_maps(arguments.b_maps, arguments.d.columns);
#pragma unroll
            for (int map = 0; map < MAPS; ++map)
                if (D_ALIGN_BYTES == 16 && JG_STORES_SLABS(REDUCE)) prefetch_map(arguments.matrix_maps[map]);
        }
#pragma unroll 1
        for (int stage = warp; stage < arguments.stages; stage += WARPS) {
            initialise_barrier(Ring::filled_barrier(stage), LOADS_BY_TMA + LOADS_BY_REGISTERS * GROUP_WARPS +
                                                                (GATHERS_BY_COPIES || LOADS_ELEMENTS ? GROUP_THREADS
                                                                 : has_scale_runs(arguments) ? COPIES_BESIDE_RUNS
                                                                                             : SCALE_THREADS));
            initialise_barrier(Ring::emptied_barrier(stage), PLANE_BLOCKS * TILE_CONSUMERS * GROUP_WARPS);
        }
        if ((PING_PONG || SHARE_IN_TURN) && warp < CONSUMERS)
            initialise_barrier(Ring::spare_barrier(warp), GROUP_WARPS);
        publish_barriers();
    }
    if constexpr (PLANE_BLOCKS > 1)
        meet_cluster();
    else
        sync_block();
}
