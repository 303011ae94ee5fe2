#pragma once

#include "analysis/crystallography/integrate/predict.hpp"
#include "gpu/memory.hpp"

namespace beambroker::integration {

/// A frame's predicted reflections on the device, in the order that the CPU gives them.
class ReflectionList {
public:
    /// What kernels get.
    struct View {
        Reflection* reflections;
        float2* places;  ///< theirs once more, to be searched quickly
        bool* seen;      ///< false at first
        uint32_t* count;
        uint32_t capacity;
    };

    explicit ReflectionList(const gpu::Stream& stream) : stream_{stream} { make_room(1); }

    // These queue the work.
    void predict(std::span<const StillPrediction> lattices);
    void adopt(std::span<const Reflection> predicted);

    // These are for when the stream has been waited for.
    /// If there was no room for all, it makes room and queues the prediction again.
    bool predicts_again();
    uint32_t size() const { return *wanted_.data(); }

    View view() const {
        return {reflections_.data(), places_.data(), seen_.data(), count_.data(),
                static_cast<uint32_t>(reflections_.size())};
    }

private:
    void make_room(size_t reflections);
    void queue_prediction();

    const gpu::Stream& stream_;
    std::vector<StillPrediction> lattices_;
    gpu::DeviceArray<uint32_t> counts_;  // for each thread, and then for each block
    gpu::DeviceArray<Reflection> reflections_;
    gpu::DeviceArray<float2> places_;
    gpu::DeviceArray<bool> seen_;
    gpu::DeviceArray<uint32_t> count_{stream_, 1};
    gpu::PinnedArray<uint32_t> wanted_{1};
};

}  // namespace beambroker::integration
