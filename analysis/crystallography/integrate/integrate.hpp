#pragma once

#include "analysis/crystallography/index/settings.hpp"
#include "analysis/crystallography/integrate/predict.hpp"
#include "analysis/crystallography/integrate/settings.hpp"
#include "analysis/figures/ice.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

namespace azint {
class BinMap;
}

namespace integration {

class Summer;
struct RegionSums;

/// A reflection's variance adds up over its frames. For the whole, a sum that fell short of its background is no more
/// certain than the background, and an empty one still has an error.
void settle_variance(Reflection& whole, double gain);

}  // namespace integration

/// Predicts the reflections of a frame's lattices on the host, and sums them where the image is.
class IntegrateStage {
public:
    static constexpr const char* name = "integrate";
    static constexpr const char* title = "Bragg integration";
    static bool wanted(const Settings& settings) {
        return settings.analysis.get<IndexSettings>().enabled && settings.analysis.get<IntegrateSettings>().enabled;
    }

    explicit IntegrateStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    void integrate(FrameWork& work, integration::Summer& summer) const;

private:
    std::vector<Reflection> predict(const FrameWork& work) const;
    /// None unless the background is to follow the rings.
    std::vector<uint32_t> levels_of(const FrameWork& work) const;
    bool fill_in(Reflection& reflection, const integration::RegionSums& sums) const;

    IntegrateSettings settings_;
    double gain_;
    integration::Aperture aperture_;
    Geometry geometry_;
    bool rotation_;
    IceRings ice_;
    std::shared_ptr<const azint::BinMap> map_;  // null if the background is always taken to be flat
    ColumnId predicted_ = 0, integrated_ = 0, rejected_ = 0, radial_ = 0;
};

}  // namespace beambroker
