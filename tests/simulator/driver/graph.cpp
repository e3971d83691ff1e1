// Graphs, and what they hold.
#include "driver.hpp"

#include <algorithm>

struct CUgraphExec_st {
    CUgraph_st graph;
};

// The library makes each with one reference, which it then gives up or hands to a graph.
struct CUuserObject_st {
    std::shared_ptr<void> resource;
};

CUgraphNode add_node(CUgraph graph, Work work, std::vector<CUgraphNode> parents) {
    graph->nodes.push_back(std::make_shared<CUgraphNode_st>(CUgraphNode_st{std::move(work), std::move(parents)}));
    return graph->nodes.back().get();
}

FUNCTION(cuGraphCreate, 10000, CUgraph *graph, unsigned) {
    return create(graph, {});
}

FUNCTION(cuGraphNodeGetDependencies, 12030, CUgraphNode node, CUgraphNode *parents, CUgraphEdgeData *edges,
         size_t *count) {
    REQUIRE(edges, LOSSY_QUERY);
    *count = std::min(*count, node->parents.size());
    std::fill_n(edges, *count, CUgraphEdgeData{0, 0, node->starts_early, {}});
    return std::copy_n(node->parents.begin(), *count, parents), CUDA_SUCCESS;
}

FUNCTION(cuGraphInstantiateWithFlags, 11040, CUgraphExec *executable, CUgraph graph, unsigned long long) {
    REQUIRE(is_live(graph), INVALID_VALUE);
    return create(executable, {*graph});
}

FUNCTION(cuGraphUpload, 11010, CUgraphExec executable, CUstream stream) {
    REQUIRE(is_live(executable), INVALID_VALUE);
    return resolve_for_work(stream);
}

FUNCTION(cuGraphLaunch, 10000, CUgraphExec executable, CUstream stream) {
    REQUIRE(is_live(executable), INVALID_VALUE);
    for (const auto &node : executable->graph.nodes) TRY(queue(stream, node->work));
    return CUDA_SUCCESS;
}

FUNCTION(cuGraphExecDestroy, 10000, CUgraphExec executable) {
    return destroy(executable);
}
FUNCTION(cuGraphDestroy, 10000, CUgraph graph) {
    return destroy(graph);
}

FUNCTION(cuUserObjectCreate, 11030, CUuserObject *object, void *resource, CUhostFn destructor, unsigned references,
         unsigned flags) {
    REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    REQUIRE(references == 1, NOT_SUPPORTED);
    return create(object, {std::shared_ptr<void>(resource, destructor)});
}

FUNCTION(cuUserObjectRelease, 11030, CUuserObject object, unsigned) {
    return destroy(object);
}

FUNCTION(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject object, unsigned, unsigned flags) {
    REQUIRE(is_live(graph) && is_live(object), INVALID_VALUE);
    graph->user_objects.push_back(live<CUuserObject_st>().at(object));
    return flags & CU_GRAPH_USER_OBJECT_MOVE ? destroy(object) : CUDA_SUCCESS;
}
