#pragma once

#include "analysis/scmos/ncs.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// Corrects the noise of an sCMOS camera. The image stays as it is for the other stages; tomography takes the result.
class NcsStage {
public:
    static constexpr const char* name = "ncs";
    static constexpr const char* title = "noise correction";
    static constexpr bool takes_floats = true;
    static bool wanted(const Settings& settings) { return settings.analysis.get<ncs::Settings>().enabled; }

    explicit NcsStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    const ncs::ModelPtr& model() const { return model_; }
    bool needs_cpu() const { return !model()->fits_gpu(); }
    bool stores() const { return data_.has_value(); }
    /// `electrons` is read only if it `stores`.
    void report(std::span<const ncs::TileReport> tiles, std::span<const float> electrons, FrameResult& result) const;

private:
    ncs::ModelPtr model_;
    std::optional<ColumnId> data_;
    ColumnId mean_iterations_, max_iterations_, at_limit_, stalled_;
};

}  // namespace beambroker
