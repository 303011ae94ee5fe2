#pragma once

#include <optional>
#include <vector>

#include "analysis/figures/ice.hpp"
#include "analysis/settings.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// What a person judges a frame by: background, ice, resolution, hit and overload. They follow from the profile and
/// the spots, which are small and already on the host, so one engine serves both processors.
class FigureStage {
public:
    static constexpr const char* name = "figures";
    static constexpr const char* title = "the rating of frames";
    static bool wanted(const Settings& settings) {
        const auto& shared = settings.analysis.get<SharedSettings>();
        return shared.azint.enabled || shared.spots.enabled;
    }

    explicit FigureStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& /*stream*/) const { return cpu_engine(); }

    void report(FrameWork& work) const;

private:
    struct RingColumns {
        ColumnId background, ice_score, ice_clipped, ice;
    };
    struct PlaceColumns {
        ColumnId d, in_ice, ice_count, resolution;
    };

    void report_rings(FrameWork& work) const;
    /// Gives the number of spots in ice rings.
    int64_t report_places(FrameResult& result) const;
    void report_overload(FrameWork& work) const;

    FigureSettings settings_;
    IceRings ice_;
    Geometry geometry_;
    std::vector<double> q_inv_A_;
    std::optional<RingColumns> rings_;
    std::optional<PlaceColumns> places_;
    std::optional<ColumnId> hit_;
    ColumnId overload_ = 0, transmission_ = 0;
};

}  // namespace beambroker
