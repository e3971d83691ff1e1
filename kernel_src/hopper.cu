// GEMM for Hopper. A producer warpgroup fills a ring of stages, by TMA where the operand is aligned, and consumer
// warpgroups multiply them: with wgmma, where that has the product. The consumers share each tile's rows or, with
// PING_PONG, take whole tiles in turn, so that one's epilogue hides under the other's main loop.
#include <parts/hopper_consumer.cuh>
#include <parts/hopper_producer.cuh>

KERNEL(jitgemm_hopper, jg_hopper_arguments, (CONSUMERS + 1) * GROUP_THREADS, BLOCKS_PER_SM) {
    const Block block(arguments);
    const int warp = shuffle_from(thread_index() / WARP_THREADS, 0); // which the compiler then knows to be uniform
    if (!SCHEDULE_READS_MEMORY && !LOADS_BY_THREADS && warp >= GROUP_WARPS) prefetch_inputs(arguments, block);
    set_up(arguments, warp);
    if (warp < GROUP_WARPS) {
        if constexpr (MOVES_REGISTERS) shrink_registers_to<PRODUCER_REGISTERS>();
        if constexpr (GATHERS_BY_COPIES) {
            produce_gathered<Choose<ATile::IS_GATHERED, ATile, BTile>>(arguments, block, warp);
        } else {
            if constexpr (SCALE_THREADS > 0) {
                if (warp > 0 && !has_scale_runs(arguments)) produce_scales<SCALE_THREADS>(arguments, block);
            }
            if (LOADS_BY_THREADS || MEETS_STRAYS || (warp == 0 && (GROUPED || elect_one())))
                produce(arguments, block, warp);
        }
        if constexpr (REDUCE == JG_REDUCE_CLUSTER_SPLIT_K) { // the two barriers of store_cluster_total
            meet_cluster();
            meet_cluster();
        }
    } else {
        if constexpr (MOVES_REGISTERS) grow_registers_to<CONSUMER_REGISTERS>();
        consume(arguments, block, warp / GROUP_WARPS - 1);
    }
}
