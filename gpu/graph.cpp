#include "gpu/graph.hpp"

#include <mutex>

#include "gpu/check.hpp"

namespace beambroker::gpu {
namespace {

/// CUDA's rule holds for the whole process. Both recording and waiting are rare.
std::mutex& recording() {
    static std::mutex mutex;
    return mutex;
}

}  // namespace

Graph::Graph(const Stream& stream, const std::function<void()>& queue) {
    const std::lock_guard lock{recording()};
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal), "recording a graph");
    std::exception_ptr failure;
    try {
        queue();
    } catch (...) {
        failure = std::current_exception();  // the stream is of no use until the capture has ended
    }
    cudaGraph_t recorded = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(stream.get(), &recorded);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner{recorded, cudaGraphDestroy};
    if (failure) std::rethrow_exception(failure);
    check(ended, "recording a graph");

    cudaGraphExec_t graph = nullptr;
    check(cudaGraphInstantiate(&graph, recorded, 0), "preparing a graph");
    graph_.reset(graph, [](cudaGraphExec_t old) {
        if (cudaGraphExecDestroy(old) != cudaSuccess) discharge_error();
    });
}

void Graph::launch(const Stream& stream) const {
    check(cudaGraphLaunch(graph_.get(), stream.get()), "launching a graph");
}

cudaError_t wait_for_device() {
    const std::lock_guard lock{recording()};
    return cudaDeviceSynchronize();
}

}  // namespace beambroker::gpu
