#pragma once

#include <cstddef>
#include <memory>

#include "core/non_copyable.hpp"
#include "gpu/device.hpp"

namespace beambroker::nufft {

/// A stream and arrays on the thread's device, for code that is also compiled without CUDA.
class Workspace : public Interface {
public:
    enum class Slot { input, output };

    virtual const gpu::Stream& stream() const = 0;
    /// In place of what the slot held.
    virtual void* room(Slot slot, size_t bytes) = 0;
    /// In either direction. It waits.
    virtual void copy(void* to, const void* from, size_t bytes) const = 0;
    virtual void wait() const = 0;
};

/// Only with CUDA.
std::unique_ptr<Workspace> make_workspace(gpu::Fallbacks& fallbacks);

}  // namespace beambroker::nufft
