#include "gpu/stream.hpp"

#include <mutex>

namespace beambroker::gpu {
namespace {

/// CUDA's rule against waiting while a graph is recorded holds for the whole process. Both recording and waiting are
/// rare.
std::mutex& recording() {
    static std::mutex mutex;
    return mutex;
}

}  // namespace

Stream::Stream(Fallbacks& fallbacks) : fallbacks_{fallbacks}, device_{selected_device()} {
    int count = 0;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device_), "examining the device");
    multiprocessors_ = static_cast<unsigned>(count);
    int highest_priority = 0;
    check(cudaDeviceGetStreamPriorityRange(&lowest_priority_, &highest_priority), "examining the device");
    check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, highest_priority), "creating a stream");
}

Stream::~Stream() {
    if (cudaStreamDestroy(stream_) != cudaSuccess) discharge_error();
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()), "copying");
}

void Stream::zero(void* device, size_t bytes) const {
    check(cudaMemsetAsync(device, 0, bytes, get()), "clearing memory");
}

void Stream::wait() const {
    check(cudaStreamSynchronize(stream_), "waiting for the device");
}

Event::Event(bool slept_on) {
    check(
        cudaEventCreateWithFlags(&event_, slept_on ? cudaEventBlockingSync | cudaEventDisableTiming : cudaEventDefault),
        "creating an event");
}

Event::~Event() {
    if (cudaEventDestroy(event_) != cudaSuccess) discharge_error();
}

void Event::record(const Stream& stream) const {
    cudaStreamCaptureStatus capture{};
    check(cudaStreamIsCapturing(stream.get(), &capture), "recording an event");
    const unsigned flags = capture == cudaStreamCaptureStatusNone ? cudaEventRecordDefault : cudaEventRecordExternal;
    check(cudaEventRecordWithFlags(event_, stream.get(), flags), "recording an event");
}

void Event::wait() const {
    check(cudaEventSynchronize(event_), "waiting for the device");
}

double Event::seconds_since(const Event& earlier) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, earlier.event_, event_), "reading an event");
    return milliseconds * 1e-3;
}

Graph::Graph(const Stream& stream, const std::function<void()>& queue) {
    const std::lock_guard lock{recording()};
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal), "recording a graph");
    std::exception_ptr failure;
    try {
        queue();
    } catch (...) {
        failure = std::current_exception();  // the stream is of no use until the capture has ended
    }
    stream.take_mark();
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
