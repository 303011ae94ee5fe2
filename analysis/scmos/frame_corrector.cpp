#include "analysis/scmos/frame_corrector.hpp"

#include "analysis/scmos/ncs_simd.hpp"
#include "core/error.hpp"
#include "core/time.hpp"

namespace beambroker::ncs {
namespace {

class OnCpu final : public FrameCorrector {
public:
    using FrameCorrector::FrameCorrector;

private:
    double run(const float* adu, float* electrons, TileReport* tiles) override {
        const auto began = Clock::now();
        correct_tiles(space_, model()->tiling(), tables_, adu, electrons, tiles);
        return seconds_since(began);
    }

    const PixelTables& tables_ = model()->tables();
    Workspace space_{*model()};
};

}  // namespace

double FrameCorrector::correct(std::span<const float> adu, CorrectedFrame& result) {
    if (adu.size() != model_->pixel_count()) {
        fail("the frame has {} pixels, but the camera has {} x {}", adu.size(), model_->tiling().width,
             model_->tiling().height);
    }
    result.electrons.resize(adu.size());
    result.tiles.resize(model_->tile_count());
    return run(adu.data(), result.electrons.data(), result.tiles.data());
}

std::unique_ptr<FrameCorrector> make_cpu_frame_corrector(ModelPtr model) {
    return std::make_unique<OnCpu>(std::move(model));
}

}  // namespace beambroker::ncs
