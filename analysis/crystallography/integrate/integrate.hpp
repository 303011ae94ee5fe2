#pragma once

#include "analysis/crystallography/index/settings.hpp"
#include "analysis/crystallography/integrate/finish.hpp"
#include "analysis/crystallography/integrate/predict.hpp"
#include "analysis/crystallography/integrate/settings.hpp"
#include "analysis/figures/ice.hpp"
#include "analysis/panels/panel_table.hpp"

namespace beambroker {

namespace azint {
class BinMap;
}

namespace integration {
class Integrator;
}

/// Predicts the reflections of a frame's lattices, and sums and fits them. A sweep's are predicted on the host, and so
/// are those on several panels or through a distortion.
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

    void integrate(FrameWork& work, integration::Integrator& integrator) const;
    integration::Finish finish() const { return {gain_, !rotation_, ice_.bands()}; }

private:
    void predict(const FrameWork& work, integration::Integrator& integrator) const;
    /// None unless the background is to follow the rings.
    std::vector<uint32_t> levels_of(const FrameWork& work) const;

    IntegrateSettings settings_;
    double gain_;
    integration::Aperture aperture_;
    Geometry geometry_;
    bool rotation_;
    IceRings ice_;
    std::shared_ptr<const PanelTable> panels_;
    std::shared_ptr<const azint::BinMap> map_;  // null if the background is always taken to be flat
    ColumnId predicted_ = 0, integrated_ = 0, rejected_ = 0, radial_ = 0, limits_ = 0;
};

}  // namespace beambroker
