#pragma once

#include "analysis/tomography/sinogram.hpp"
#include "app/simulator/detector.hpp"
#include "app/simulator/scene.hpp"

namespace beambroker::simulator {

/// In pixels from the rotation axis.
struct Disc {
    double x = 0;
    double y = 0;
    double radius = 0;
    double density = 0;  ///< attenuation per pixel, on top of that of any disc below it
};

/// A rod with five balls in it, cut through their middles, for a camera of this width.
std::vector<Disc> phantom_discs(uint32_t width);

/// With no noise, and each value the mean over its pixel.
tomography::Sinogram project(std::span<const Disc> discs, uint32_t width, double axis_px,
                             std::vector<double> angles_rad);

struct PhantomOptions {
    std::array<uint32_t, 2> camera_px{512, 64};
    std::optional<double> axis_px;  ///< by default a little off the middle
    double range_deg = 180;
};

/// That phantom before an sCMOS camera: darks, flats, and then the projections. The beam and the pixels' gains are
/// uneven, and some columns drift after the flats, which leaves stripes. A frame depends only on the options and its
/// id.
class PhantomExperiment final : public FrameSource {
public:
    static constexpr uint64_t darks = 10;
    static constexpr uint64_t flats = 20;

    /// Of `series`, it takes the number of projections, their time, the encoding and the seed.
    PhantomExperiment(const PhantomOptions& options, const SeriesOptions& series);

    const SeriesHeader& header() const override { return header_; }
    Frame read(uint64_t id) override;

    double axis_px() const { return axis_px_; }

private:
    SeriesOptions series_;
    SeriesHeader header_;
    double axis_px_;
    std::vector<float> flat_electrons_;
    std::vector<float> drift_;  // by column
};

}  // namespace beambroker::simulator
