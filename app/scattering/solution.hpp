#pragma once

#include "app/simulator/detector.hpp"
#include "app/simulator/scene.hpp"

namespace beambroker::simulator {

struct SolutionOptions {
    bool buffer = false;                    ///< without the particles
    std::array<double, 2> radii_A{60, 25};  ///< polar and equatorial
    std::optional<double> axis_deg;         ///< they all lie across the beam, at this azimuth
    double transmission = 1;
    std::optional<uint64_t> damage_from;  ///< from this frame on, some have aggregated
    bool elution =
        false;  ///< they pass as a peak at 0.6 of the series, after one of particles 1.4 times their size at 0.35
    bool empty_cell = false;
};

/// Ellipsoids in water, 1 m from a detector whose mask has the beam stop. The beam varies by 5% from frame to frame,
/// and each frame's user data has its `monitor`. A frame depends only on the options and its id.
class SolutionExperiment final : public FrameSource {
public:
    /// The counts, over the monitor and the transmission, times this are in 1/cm.
    static constexpr double absolute_scale = 1e4;

    SolutionExperiment(const SolutionOptions& options, const SeriesOptions& series);

    const SeriesHeader& header() const override { return header_; }
    Frame read(uint64_t id) override;

private:
    SeriesOptions series_;
    SolutionOptions options_;
    SeriesHeader header_;
    // Counts for a monitor of 1.
    std::vector<float> sample_;
    std::vector<float> aggregates_;
    std::array<std::vector<float>, 2> eluting_;
};

}  // namespace beambroker::simulator
