#pragma once

#include <span>
#include <vector>

#include "gpu/stream.hpp"

namespace beambroker::gpu {

/// Ends a frame's work with one kernel, which brings its sums to the host and clears them for the next frame. With
/// small frames, a call of the driver for each of those would take longer than the analysis.
class Handover {
public:
    struct Part {
        uint64_t* device;
        uint64_t* host;  ///< pinned, or null
        size_t words;
        bool clears;
    };

    template <class T>
    void copy(std::span<T> device, T* host) {
        add(device, host, false);
    }
    template <class T>
    void move(std::span<T> device, T* host) {
        add(device, host, true);
    }
    template <class T>
    void clear(std::span<T> device) {
        add<T>(device, nullptr, true);
    }

    /// The stream's mark may lie in the first 2 kB of the first part.
    void queue(const Stream& stream) const;

private:
    template <class T>
    void add(std::span<T> device, T* host, bool clears) {
        static_assert(sizeof(T) % sizeof(uint64_t) == 0);
        parts_.push_back({reinterpret_cast<uint64_t*>(device.data()), reinterpret_cast<uint64_t*>(host),
                          device.size_bytes() / sizeof(uint64_t), clears});
    }

    std::vector<Part> parts_;
};

}  // namespace beambroker::gpu
