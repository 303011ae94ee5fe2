#pragma once

#include <memory>
#include <span>
#include <vector>

#include "analysis/scmos/ncs.hpp"
#include "core/non_copyable.hpp"
#include "gpu/device.hpp"

namespace beambroker::ncs {

struct CorrectedFrame {
    std::vector<float> electrons;
    std::vector<TileReport> tiles;
};

/// Corrects frames that are in host memory, on either processor, and waits. It is for use outside the pipeline.
class FrameCorrector : NonCopyable {
public:
    explicit FrameCorrector(ModelPtr model) : model_{std::move(model)} {}
    virtual ~FrameCorrector() = default;

    /// Gives the seconds that the processor took, without any copies. Throws if the frame is not of the model's size.
    double correct(std::span<const float> adu, CorrectedFrame& result);

protected:
    const ModelPtr& model() const { return model_; }

private:
    virtual double run(const float* adu, float* electrons, TileReport* tiles) = 0;

    ModelPtr model_;
};

std::unique_ptr<FrameCorrector> make_cpu_frame_corrector(ModelPtr model);
/// Only with CUDA. With a stream of its own, on the thread's device. It and its members throw gpu::Error.
std::unique_ptr<FrameCorrector> make_gpu_frame_corrector(const ModelPtr& model, gpu::Fallbacks& fallbacks);

}  // namespace beambroker::ncs
