#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "core/problems.hpp"
#include "gpu/device.hpp"

namespace beambroker::gpu {

/// The places where the device can fail, each of which has another route.
enum class Fallback {
    decode,
    allocation,
    stream,
    analysis,
    beam_stop,
    beam_center,
    graph,
    indexer,
    model,
    nufft,
    tomography
};
constexpr std::array all_fallbacks{Fallback::decode,    Fallback::allocation,  Fallback::stream,    Fallback::analysis,
                                   Fallback::beam_stop, Fallback::beam_center, Fallback::graph,     Fallback::indexer,
                                   Fallback::model,     Fallback::nufft,       Fallback::tomography};

const char* name_of(Fallback fallback);

/// The record of device failures that all workers share.
class Fallbacks {
public:
    explicit Fallbacks(Problems& problems) : problems_{problems} {}

    uint64_t count(Fallback fallback) const { return counts_.at(static_cast<size_t>(fallback)); }
    bool device_lost() const { return device_lost_; }

    /// Makes the next `times` attempts at a device route fail. For tests.
    void force(Fallback fallback, int times = 1) { forced_.at(static_cast<size_t>(fallback)) = times; }

private:
    template <class OnDevice, class Otherwise>
    friend auto with_fallback(Fallbacks&, Fallback, OnDevice&&, Otherwise&&);

    void fail_if_forced(Fallback fallback);
    void recover_from(Fallback fallback, const Error& error);

    Problems& problems_;
    std::array<std::atomic<uint64_t>, all_fallbacks.size()> counts_{};
    std::array<std::atomic<int>, all_fallbacks.size()> forced_{};
    std::atomic<bool> device_lost_ = false;
};

/// The one way past a device failure: count it, warn, discharge the CUDA error, take the other route.
template <class OnDevice, class Otherwise>
auto with_fallback(Fallbacks& fallbacks, Fallback fallback, OnDevice&& on_device, Otherwise&& otherwise) {
    if (!fallbacks.device_lost()) {
        try {
            fallbacks.fail_if_forced(fallback);
            return std::forward<OnDevice>(on_device)();
        } catch (const Error& error) {
            fallbacks.recover_from(fallback, error);
        }
    }
    return std::forward<Otherwise>(otherwise)();
}

}  // namespace beambroker::gpu
