#include "analysis/spots/spots.hpp"

#include <algorithm>

#include "analysis/azint/bin_map.hpp"

namespace beambroker {

SpotStage::SpotStage(const StageSetup& setup)
    : settings_{setup.inputs.settings->analysis.spots}, width_{setup.inputs.width}, height_{setup.inputs.height} {
    if (settings_.adaptive() && !setup.tables.find<azint::BinMap>()) {
        throw Withheld{"the adaptive method needs the rings of the azimuthal integration"};
    }
    if (settings_.d_min_A || settings_.d_max_A) {
        setup.inputs.require_geometry();
        limits_ =
            setup.share<ResolutionMask>({width_, height_, setup.inputs.geometry, settings_.d_min_A, settings_.d_max_A});
    }

    const auto add = [&](const char* key, const char* dataset, ValueType type, Shape shape, const char* unit,
                         const char* description) {
        return setup.layout.add({key, std::string{"/entry/MX/"} + dataset, type, unit, description, shape});
    };
    using enum ValueType;
    using enum Shape;
    count_ = add("spot_count", "nPeaks", int32, scalar, "", "spots found");
    x_ = add("spot_x_px", "peakXPosRaw", float32, ragged, "pixel", "centroid; the first pixel's centre is 0");
    y_ = add("spot_y_px", "peakYPosRaw", float32, ragged, "pixel", "centroid; the first pixel's centre is 0");
    intensity_ = add("spot_intensity", "peakTotalIntensity", float32, ragged, "counts", "sum of the spot's pixels");
    brightest_ = add("spot_max_value", "peakMaximumValue", float32, ragged, "counts",
                     "the spot's brightest pixel; saturation + 1 if it borders a saturated one");
    size_ = add("spot_pixels", "peakNPix", int32, ragged, "", "pixels in the spot");
    strong_ = add("strong_pixels", "strongPixels", int32, scalar, "", "pixels that passed the threshold");
    overflow_ = add("spot_overflow", "spotOverflow", int32, scalar, "", "1 if there were too many to look for spots");
}

void SpotStage::report(std::span<SpotSums> spots, uint32_t strong_pixels, FrameResult& result) const {
    std::ranges::sort(spots, {}, &SpotSums::first_pixel);
    std::vector<float> x(spots.size());
    std::vector<float> y(spots.size());
    std::vector<float> intensity(spots.size());
    std::vector<float> brightest(spots.size());
    std::vector<int32_t> size(spots.size());
    for (size_t i = 0; i < spots.size(); ++i) {
        const auto counts = static_cast<double>(spots[i].counts);
        x[i] = static_cast<float>(static_cast<double>(spots[i].counts_times_x) / counts);
        y[i] = static_cast<float>(static_cast<double>(spots[i].counts_times_y) / counts);
        intensity[i] = static_cast<float>(counts);
        brightest[i] = static_cast<float>(spots[i].brightest);
        size[i] = static_cast<int32_t>(spots[i].pixels);
    }
    result.values[count_] = static_cast<int64_t>(spots.size());
    result.values[x_] = std::move(x);
    result.values[y_] = std::move(y);
    result.values[intensity_] = std::move(intensity);
    result.values[brightest_] = std::move(brightest);
    result.values[size_] = std::move(size);
    result.values[strong_] = int64_t{strong_pixels};
    result.values[overflow_] = int64_t{strong_pixels > settings_.max_strong_pixels ? 1 : 0};
}

}  // namespace beambroker
