// Modules, tensor maps and launches, within the real driver's limits.
#include "driver.hpp"

#include <xxhash.h>

#include <arguments/tensor_map.h>

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <set>
#include <string_view>
#include <utility>

// A module has one function, so both handles are the same.
struct CUmod_st {
    CUcontext context;
    std::string recipe;
    const simulator::Kernel *kernel = nullptr;
    int max_shared_bytes = 48 * 1024;
};

static constexpr std::string_view RECIPE_MARK = "jitgemm recipe: ";
static constexpr unsigned MAX_CLUSTER_BLOCKS = 8;
static constexpr int MAX_ARGUMENT_BYTES = 4096, MAX_BLOCK_THREADS = 1024, MAX_SM_THREADS = 2048;
static constexpr i64 MAX_HASHED_BYTES = 8 << 20;

static CUmodule module_of(CUfunction function) {
    auto *module = reinterpret_cast<CUmodule>(function);
    return is_live(module) ? module : nullptr;
}

static bool is_named(const char *part, std::string_view recipe) {
    return part && recipe.find(part) != std::string_view::npos;
}

FUNCTION(cuModuleLoadData, 2000, CUmodule *module, const void *image) {
    REQUIRE(is_live(current_context()), INVALID_CONTEXT);
    REQUIRE(strncmp(static_cast<const char *>(image), ELFMAG, SELFMAG) == 0, INVALID_IMAGE);
    const auto &header = *static_cast<const Elf64_Ehdr *>(image);
    const unsigned sm = header.e_flags >> (header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xff;
    REQUIRE(int(sm) / 10 == device_sm() / 10 && int(sm) <= device_sm(), NO_BINARY_FOR_GPU);

    const std::string_view sections(static_cast<const char *>(image), header.e_shoff);
    const size_t mark = sections.find(RECIPE_MARK);
    REQUIRE(mark != std::string_view::npos, INVALID_IMAGE);
    const char *recipe = &sections[mark + RECIPE_MARK.size()];
    REQUIRE(!is_named(jitgemm_stand_in.unloadable, recipe), INVALID_IMAGE);
    ++jitgemm_stand_in.loads;
    return create(module, {current_context(), recipe});
}

FUNCTION(cuModuleUnload, 2000, CUmodule module) {
    return destroy(module);
}

static bool assembler_accepts(const simulator::Kernel &kernel) {
    return kernel.argument_bytes <= MAX_ARGUMENT_BYTES && kernel.max_threads <= MAX_BLOCK_THREADS &&
           kernel.max_threads * kernel.blocks_per_sm <= MAX_SM_THREADS;
}

static std::string entry_of(const CUmod_st &module) {
    return "jitgemm_" + module.recipe.substr(0, module.recipe.find('.'));
}

// A kernel is compiled for the host at its first use, since a program may load hundreds that it never launches.
static const simulator::Kernel *kernel_of(CUmod_st &module) {
    if (!module.kernel) module.kernel = host_kernel(module.recipe, entry_of(module));
    if (!assembler_accepts(*module.kernel)) end_test("no GPU has the launch bounds or argument of " + module.recipe);
    return module.kernel;
}

FUNCTION(cuModuleGetFunction, 2000, CUfunction *function, CUmodule module, const char *name) {
    REQUIRE(is_live(module), INVALID_HANDLE);
    REQUIRE(name == entry_of(*module), NOT_FOUND);
    return *function = reinterpret_cast<CUfunction>(module), CUDA_SUCCESS;
}

FUNCTION(cuFuncGetAttribute, 2020, int *value, CUfunction_attribute attribute, CUfunction function) {
    REQUIRE(module_of(function), INVALID_HANDLE);
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, NOT_SUPPORTED);
    return *value = 0, CUDA_SUCCESS;
}

FUNCTION(cuFuncSetAttribute, 9000, CUfunction function, CUfunction_attribute attribute, int value) {
    REQUIRE(module_of(function), INVALID_HANDLE);
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, NOT_SUPPORTED);
    REQUIRE(value >= 0 && value <= shared_bytes_per_block(), INVALID_VALUE);
    return module_of(function)->max_shared_bytes = value, CUDA_SUCCESS;
}

FUNCTION(cuTensorMapEncodeTiled, 12000, CUtensorMap *encoded, CUtensorMapDataType type, cuuint32_t rank, void *base,
         const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps,
         CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
         CUtensorMapFloatOOBfill fill) {
    const std::map<CUtensorMapDataType, u32> widths = {{CU_TENSOR_MAP_DATA_TYPE_UINT8, 1},
                                                       {CU_TENSOR_MAP_DATA_TYPE_UINT16, 2},
                                                       {CU_TENSOR_MAP_DATA_TYPE_UINT32, 4},
                                                       {CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 4},
                                                       {CU_TENSOR_MAP_DATA_TYPE_UINT64, 8}};
    const bool spans_memory = rank == 4 && box[3] == 1 && strides[1] == u64{1} << JG_FINE_STEP_LOG &&
                              strides[2] == u64{1} << JG_COARSE_STEP_LOG && extents[2] * strides[1] == strides[2] &&
                              extents[3] == u64{1} << (64 - JG_COARSE_STEP_LOG);
    REQUIRE(device_sm() >= 90 && (rank == 3 || spans_memory) && box[2] == 1 && widths.count(type), NOT_SUPPORTED);
    REQUIRE(!interleave && !fill && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B, NOT_SUPPORTED);
    const simulator::TensorMap map = {simulator::TensorMap::ENCODED,
                                      reinterpret_cast<GlobalAddress>(base),
                                      {extents[0], extents[1], extents[2]},
                                      {strides[0], strides[1]},
                                      {box[0], box[1]},
                                      widths.at(type),
                                      16U << swizzle,
                                      type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
                                      spans_memory};
    REQUIRE(reinterpret_cast<size_t>(encoded) % 64 == 0 && map.address != 0 && map.address % 16 == 0, INVALID_VALUE);
    for (u32 side = 0; side < rank; ++side) {
        REQUIRE(extents[side] >= 1 && extents[side] <= u64{1} << 32, INVALID_VALUE);
        REQUIRE(box[side] >= 1 && box[side] <= 256, INVALID_VALUE);
        REQUIRE(steps[side] == 1, NOT_SUPPORTED);
    }
    for (const u64 stride : map.stride_bytes) REQUIRE(stride % 16 == 0 && stride < u64{1} << 40, INVALID_VALUE);
    const u32 line_bytes = box[0] * map.element_bytes;
    REQUIRE(line_bytes % 16 == 0 && (!swizzle || line_bytes <= map.swizzle_bytes), INVALID_VALUE);
    memcpy(encoded, &map, sizeof map);
    return CUDA_SUCCESS;
}

static CUresult set_attribute(const CUlaunchAttribute &attribute, simulator::Launch &launch) {
    REQUIRE(device_sm() >= 90, NOT_SUPPORTED);
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        return launch.uses_pdl = attribute.value.programmaticStreamSerializationAllowed, CUDA_SUCCESS;
    REQUIRE(attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, NOT_SUPPORTED);
    const auto [x, y, z] = attribute.value.clusterDim;
    REQUIRE(x >= 1 && x <= MAX_CLUSTER_BLOCKS && y == 1 && z == 1 && launch.blocks % x == 0, INVALID_CLUSTER_SIZE);
    return launch.cluster_blocks = int(x), CUDA_SUCCESS;
}

static CUresult describe_launch(const CUlaunchConfig &config, CUmodule module, simulator::Launch &launch) {
    REQUIRE(module, INVALID_HANDLE);
    REQUIRE(config.gridDimY == 1 && config.gridDimZ == 1, NOT_SUPPORTED);
    REQUIRE(config.blockDimY == 1 && config.blockDimZ == 1, NOT_SUPPORTED);
    launch = {kernel_of(*module), nullptr, int(config.gridDimX), int(config.blockDimX), int(config.sharedMemBytes)};
    REQUIRE(launch.blocks >= 1 && launch.threads >= 1 && launch.threads <= launch.kernel->max_threads, INVALID_VALUE);
    REQUIRE(launch.shared_bytes >= 0 && launch.shared_bytes <= module->max_shared_bytes, INVALID_VALUE);
    for (unsigned index = 0; index < config.numAttrs; ++index) TRY(set_attribute(config.attrs[index], launch));
    return CUDA_SUCCESS;
}

// Clusters larger than the device run too, so that every size can be tested.
FUNCTION(cuOccupancyMaxActiveClusters, 11070, int *clusters, CUfunction function, const CUlaunchConfig *config) {
    simulator::Launch launch = {};
    TRY(describe_launch(*config, module_of(function), launch));
    return *clusters = std::max(1, module_of(function)->context->sm_count / launch.cluster_blocks), CUDA_SUCCESS;
}

static u64 hash_launch(const CUmod_st &module, const simulator::Launch &launch, size_t argument_bytes) {
    const int shape[] = {launch.blocks, launch.threads, launch.shared_bytes, launch.cluster_blocks, launch.uses_pdl};
    const u64 seed = XXH64(shape, sizeof shape, XXH64(module.recipe.data(), module.recipe.size(), 0));
    return XXH64(launch.argument, argument_bytes, seed);
}

// A race repeats launches. One that left memory as it was would do so again on the same memory, and is skipped.
static void run(const CUmod_st &module, const simulator::Launch &launch, bool in_graph) {
    static auto &without_effect = *new std::set<u64>; // never destroyed, since a thread may launch during exit
    const bool may_skip = in_graph && jitgemm_stand_in.allocated_bytes <= MAX_HASHED_BYTES;
    const u64 identity = hash_launch(module, launch, launch.kernel->argument_bytes);
    const u64 before = may_skip ? hash_memory(identity) : 0;
    if (may_skip && without_effect.count(before)) return;
    if (const std::string fault = simulator::run(launch); !fault.empty())
        end_test(fault + "\n  in " + std::to_string(launch.blocks) + " blocks of " + module.recipe);
    if (may_skip && hash_memory(identity) == before) without_effect.insert(before);
}

// Long, so that a tuner repeats little; and different for different launches, so that a race has a winner.
static double duration_us(const CUmod_st &module, const simulator::Launch &launch) {
    static const CUmod_st *previous;
    const bool is_chained = std::exchange(previous, &module) == &module;
    const jg_stand_in &set = jitgemm_stand_in;
    if (set.launch_us == 0) return 1000 + double(hash_launch(module, launch, 0) % 1000);
    return set.launch_us + launch.uses_pdl * (is_chained ? set.chained_pdl_us : set.spaced_pdl_us);
}

namespace {

// The work of a launch or a kernel node.
struct KernelWork {
    simulator::Launch launch = {};
    std::vector<CUtensorMap> argument; // of that type for its alignment
    std::weak_ptr<CUmod_st> loaded;
    bool in_graph = false;

    CUresult describe(const CUlaunchConfig &config, CUmodule module, void **parameters) {
        TRY(describe_launch(config, module, launch));
        REQUIRE(!is_named(jitgemm_stand_in.unlaunchable, module->recipe), LAUNCH_OUT_OF_RESOURCES);
        argument.resize(launch.kernel->argument_bytes / sizeof(CUtensorMap) + 1);
        memcpy(argument.data(), parameters[0], launch.kernel->argument_bytes);
        loaded = live<CUmod_st>().at(module);
        return CUDA_SUCCESS;
    }

    void operator()() {
        const std::shared_ptr<CUmod_st> module = loaded.lock();
        if (!module) end_test("a graph launches a kernel that has been unloaded");
        launch.argument = argument.data();
        if (!is_named(jitgemm_stand_in.idle, module->recipe)) run(*module, launch, in_graph);
        ++jitgemm_stand_in.launches;
        jitgemm_stand_in.last_blocks = launch.blocks;
        clock_us += duration_us(*module, launch);
        if (jitgemm_stand_in.time_sliced && jitgemm_stand_in.launches % 5 == 0) clock_us += 4000;
    }
};

} // namespace

FUNCTION(cuLaunchKernelEx, 11060, const CUlaunchConfig *config, CUfunction function, void **parameters, void **) {
    KernelWork work;
    TRY(work.describe(*config, module_of(function), parameters));
    CUstream stream = config->hStream;
    TRY(resolve(stream));
    REQUIRE(module_of(function)->context == stream->context, INVALID_HANDLE);
    work.in_graph = stream->graph != nullptr;
    TRY(queue(config->hStream, work));
    if (work.in_graph) stream->tips[0]->starts_early = work.launch.uses_pdl;
    return CUDA_SUCCESS;
}

FUNCTION(cuGraphAddKernelNode, 12000, CUgraphNode *node, CUgraph graph, const CUgraphNode *parents, size_t count,
         const CUDA_KERNEL_NODE_PARAMS *given) {
    REQUIRE(is_live(graph), INVALID_VALUE);
    KernelWork work;
    TRY(work.describe({given->gridDimX, given->gridDimY, given->gridDimZ, given->blockDimX, given->blockDimY,
                       given->blockDimZ, given->sharedMemBytes, nullptr, nullptr, 0},
                      module_of(given->func), given->kernelParams));
    work.in_graph = true;
    return *node = add_node(graph, work, {parents, parents + count}), CUDA_SUCCESS;
}

FUNCTION(cuGraphKernelNodeSetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID id,
         const CUkernelNodeAttrValue *value) {
    REQUIRE(id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, INVALID_VALUE); // in a graph that is an edge
    return set_attribute({id, {}, *value}, node->work.target<KernelWork>()->launch);
}

FUNCTION(cuGraphAddDependencies, 12030, CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
         const CUgraphEdgeData *edge, size_t count) {
    REQUIRE(is_live(graph) && count == 1, NOT_SUPPORTED);
    (*to)->parents.push_back(*from);
    (*to)->starts_early = edge->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    (*to)->work.target<KernelWork>()->launch.uses_pdl = (*to)->starts_early;
    return CUDA_SUCCESS;
}
