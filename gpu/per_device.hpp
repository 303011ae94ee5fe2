#pragma once

#include <array>

#include "core/lazy.hpp"
#include "gpu/device.hpp"

namespace beambroker::gpu {

/// An immutable table with one copy on each device, made when a stream there first needs it.
template <class T>
class PerDevice {
public:
    template <class Stream, class Build>
    const T& get(const Stream& stream, const Build& build) const {
        return copies_.at(static_cast<size_t>(stream.device())).get(build);
    }

private:
    std::array<Lazy<T>, most_devices> copies_;
};

}  // namespace beambroker::gpu
