// A libcuda.so.1 over the simulator. One lock covers every call, and work is done by the time that it is queued.
#pragma once

#include "stand_in.h"

#include <engine/simulator.hpp>

#include <cuda.h>
#include <cudaTypedefs.h>

#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

extern "C" jg_stand_in jitgemm_stand_in;

#define REQUIRE(condition, error)                                                                                      \
    if (!(condition)) return CUDA_ERROR_##error

#define TRY(call)                                                                                                      \
    if (const CUresult tried = (call); tried != CUDA_SUCCESS) return tried

// Defines a function of the driver, which must have the signature of that version, and lets cuGetProcAddress find it.
#define FUNCTION(name, version, ...)                                                                                   \
    static CUresult stand_in_##name(__VA_ARGS__);                                                                      \
    static const bool offers_##name = Entry<PFN_##name##_v##version, stand_in_##name>::offer(#name, version);          \
    static CUresult stand_in_##name(__VA_ARGS__)

bool offer_function(const char *name, int version, void *function);
CUresult serve_call(const char *name, const std::function<CUresult()> &call);

template <typename Signature, Signature BODY>
struct Entry;

template <typename... Arguments, CUresult (*BODY)(Arguments...)>
struct Entry<CUresult (*)(Arguments...), BODY> {
    static inline const char *name;
    static CUresult call(Arguments... arguments) {
        return serve_call(name, [&] { return BODY(arguments...); });
    }
    static bool offer(const char *given, int version) {
        return offer_function(name = given, version, reinterpret_cast<void *>(call));
    }
};

// The live handles of one kind. They outlast main, as the real driver's do.
template <typename Object>
std::map<const Object *, std::shared_ptr<Object>> &live() {
    static auto *objects = new std::map<const Object *, std::shared_ptr<Object>>;
    return *objects;
}

template <typename Object>
bool is_live(const Object *handle) {
    return live<Object>().count(handle) != 0;
}

template <typename Object>
CUresult create(Object **handle, Object object) {
    const auto created = std::make_shared<Object>(std::move(object));
    live<Object>()[ *handle = created.get()] = created;
    ++jitgemm_stand_in.live_objects;
    return CUDA_SUCCESS;
}

template <typename Object>
CUresult destroy(Object *handle) {
    REQUIRE(live<Object>().erase(handle), INVALID_HANDLE);
    --jitgemm_stand_in.live_objects;
    return CUDA_SUCCESS;
}

using Work = std::function<void()>;

struct CUgraphNode_st {
    Work work;
    std::vector<CUgraphNode> parents;
    bool starts_early = false; // its edges are programmatic
};

// Its nodes run in the order in which they were added.
struct CUgraph_st {
    std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
    std::vector<std::shared_ptr<CUuserObject_st>> user_objects;
};

struct CUstream_st {
    CUcontext context;
    u64 id;
    bool blocking;

    CUstreamCaptureStatus capture_status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUstreamCaptureMode capture_mode = {};
    std::thread::id capturer = {};
    u64 capture_id = 0;
    CUgraph graph = nullptr;
    std::vector<CUgraphNode> tips = {}; // what its next node will depend on
};

struct CUctx_st {
    CUdevice device;
    u64 id;
    CUstream_st legacy_stream;
    std::map<std::thread::id, CUstream_st> thread_streams;
    int sm_count; // fewer than the device's in a green context
};

// ---- context.cpp ----

constexpr int SM_COUNT = 4;
int device_sm();
int shared_bytes_per_block();
CUcontext current_context();
u64 new_id();

// For what a real GPU would answer with a fault, a hang or a wrong result.
[[noreturn]] void end_test(const std::string &message);

// ---- memory.cpp ----

// Of all device memory: where it is, and what it holds.
u64 hash_memory(u64 seed);

// ---- stream.cpp ----

extern double clock_us;

// Replaces the special handles with the streams that they stand for.
CUresult resolve(CUstream &stream);

// The same, and fails as queuing work on the stream would.
CUresult resolve_for_work(CUstream &stream);

// Does the work, or adds it to the graph that is being captured.
CUresult queue(CUstream stream, Work work);

// For calls that a capture forbids unless the thread's mode is relaxed.
CUresult check_not_forbidden();

// ---- graph.cpp ----

CUgraphNode add_node(CUgraph graph, Work work, std::vector<CUgraphNode> parents);

// ---- host_kernel.cpp ----

// Compiles the recipe for the host, unless the cache has it.
const simulator::Kernel *host_kernel(const std::string &recipe, const std::string &entry);
