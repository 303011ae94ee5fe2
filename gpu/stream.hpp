#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

#include "core/non_copyable.hpp"

namespace beambroker::gpu {

class Fallbacks;

/// A worker's queue of work for the device that its thread has selected.
class Stream : NonCopyable {
public:
    explicit Stream(Fallbacks& fallbacks);
    ~Stream();

    cudaStream_t get() const { return stream_; }
    Fallbacks& fallbacks() const { return fallbacks_; }
    int device() const { return device_; }
    unsigned multiprocessors() const { return multiprocessors_; }

    /// Queues a copy in either direction.
    void copy(void* to, const void* from, size_t bytes) const;
    void zero(void* device, size_t bytes) const;
    void wait() const;

private:
    Fallbacks& fallbacks_;
    cudaStream_t stream_ = nullptr;
    int device_;
    unsigned multiprocessors_ = 0;
};

/// A point in a stream's work, for timing it.
class Event : NonCopyable {
public:
    Event();
    ~Event();

    /// Within a graph, it is recorded at each launch.
    void record(const Stream& stream) const;
    /// Both events must have happened.
    double seconds_since(const Event& earlier) const;

private:
    cudaEvent_t event_ = nullptr;
};

}  // namespace beambroker::gpu
