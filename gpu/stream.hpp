#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <cuda_runtime_api.h>

#include "core/non_copyable.hpp"
#include "gpu/device.hpp"

/// Queueing work on a device.
namespace beambroker::gpu {

inline void check(cudaError_t status, const char* action) {
    if (status != cudaSuccess) throw Error{std::string{action} + ": " + cudaGetErrorString(status)};
}

/// Follows every kernel launch. It only looks: discharging an error is the fallback helper's job.
inline void check_launch(const char* kernel) {
    check(cudaPeekAtLastError(), kernel);
}

/// A worker's queue of work for the device that its thread has selected.
class Stream : NonCopyable {
public:
    explicit Stream(Fallbacks& fallbacks);
    ~Stream();

    /// For queueing work, which a mark that is due precedes.
    cudaStream_t get() const {
        if (mark_ != nullptr) queue_mark();
        return stream_;
    }
    Fallbacks& fallbacks() const { return fallbacks_; }
    int device() const { return device_; }
    unsigned multiprocessors() const { return multiprocessors_; }
    /// For a kernel that is to give way to the usual work of all streams.
    int lowest_priority() const { return lowest_priority_; }

    /// Queues a copy in either direction.
    void copy(void* to, const void* from, size_t bytes) const;
    void zero(void* device, size_t bytes) const;
    void wait() const;

    /// The device is to note its time in ns at `place` when it comes to the next work, unless another mark comes first.
    void mark(uint64_t* place) const { mark_ = place; }
    /// The mark that is due, or null. A kernel that gives it to `note_time` saves a launch.
    uint64_t* take_mark() const { return std::exchange(mark_, nullptr); }

private:
    void queue_mark() const;

    Fallbacks& fallbacks_;
    cudaStream_t stream_ = nullptr;
    int device_;
    unsigned multiprocessors_ = 0;
    int lowest_priority_ = 0;
    mutable uint64_t* mark_ = nullptr;
};

/// A point in a stream's work, for timing it.
class Event : NonCopyable {
public:
    /// One that is `slept_on` takes no time stamps.
    explicit Event(bool slept_on = false);
    ~Event();

    /// Within a graph, it is recorded at each launch.
    void record(const Stream& stream) const;
    void wait() const;
    /// Both events must have happened.
    double seconds_since(const Event& earlier) const;

private:
    cudaEvent_t event_ = nullptr;
};

/// Work that is queued once, and can then be queued again with one call. With small frames, the calls into the driver
/// would take longer than the kernels.
class Graph {
public:
    /// Records what `queue` puts on the stream, without running it. It must neither wait nor allocate.
    Graph(const Stream& stream, const std::function<void()>& queue);

    void launch(const Stream& stream) const;

private:
    std::shared_ptr<CUgraphExec_st> graph_;
};

/// cudaDeviceSynchronize, which would be an error while any thread records a graph, and so waits for that to end.
cudaError_t wait_for_device();

}  // namespace beambroker::gpu
