#include "analysis/spots/spots.hpp"

#include <algorithm>

#include "analysis/azint/bin_map.hpp"
#include "core/bucket_sort.hpp"

namespace beambroker {

SpotColumns::SpotColumns(ResultLayout& layout) {
    const auto add = [&](const char* key, const char* dataset, ValueType type, Shape shape, const char* unit,
                         const char* description) {
        if (const auto id = layout.find_if_any(key)) return *id;
        return layout.add({key, std::string{"/entry/MX/"} + dataset, type, unit, description, shape});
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
}

void SpotColumns::report(std::span<const SpotSums> spots, uint32_t min_pixels, FrameResult& result) const {
    const auto listed = [&](const SpotSums& spot) { return spot.pixels >= min_pixels; };
    const auto count = static_cast<size_t>(std::ranges::count_if(spots, listed));
    std::vector<float> x(count);
    std::vector<float> y(count);
    std::vector<float> intensity(count);
    std::vector<float> brightest(count);
    std::vector<int32_t> size(count);
    size_t i = 0;
    for (const SpotSums& spot : spots) {
        if (!listed(spot)) continue;
        x[i] = spot.x_px();
        y[i] = spot.y_px();
        intensity[i] = static_cast<float>(static_cast<double>(spot.counts));
        brightest[i] = static_cast<float>(spot.brightest);
        size[i++] = static_cast<int32_t>(spot.pixels);
    }
    result.values[count_] = static_cast<int64_t>(count);
    result.values[x_] = std::move(x);
    result.values[y_] = std::move(y);
    result.values[intensity_] = std::move(intensity);
    result.values[brightest_] = std::move(brightest);
    result.values[size_] = std::move(size);
}

SpotStage::SpotStage(const StageSetup& setup)
    : settings_{setup.settings<SharedSettings>().spots}, width_{setup.inputs.width}, height_{setup.inputs.height} {
    if (settings_.adaptive() && !setup.tables.find<azint::BinMap>()) {
        throw Withheld{"the adaptive method needs the rings of the azimuthal integration"};
    }
    if (settings_.d_min_A || settings_.d_max_A) {
        setup.inputs.require_geometry();
        limits_ =
            setup.share<ResolutionMask>({width_, height_, setup.inputs.geometry, settings_.d_min_A, settings_.d_max_A});
    }
    panels_ = PanelTable::share(setup);
    if (const Detector& panels = panels_->key(); !panels.empty() && !settings_.adaptive()) {
        std::vector<PixelWindow> windows(panels.list().size());
        std::ranges::transform(panels.list(), windows.begin(), &Panel::window);
        borders_ = setup.share<PanelBorders>(
            {width_, height_, std::move(windows), static_cast<uint32_t>(settings_.window_px / 2), limits_});
    }

    columns_.emplace(setup.layout);
    strong_ = setup.layout.add(
        {"strong_pixels", "/entry/MX/strongPixels", ValueType::int32, "", "pixels that passed the threshold"});
    overflow_ = setup.layout.add({"spot_overflow", "/entry/MX/spotOverflow", ValueType::int32, "",
                                  "1 if there were too many to look for spots"});
}

void SpotStage::report(std::span<SpotSums> spots, uint32_t strong_pixels, FrameWork& work) const {
    const uint64_t scale = (uint64_t{spots.size()} << 32) / (uint64_t{width_} * height_);
    bucket_sort(
        spots, [scale](const SpotSums& spot) { return spot.first_pixel * scale >> 32; }, &SpotSums::first_pixel);
    work.spots = spots;
    columns_->report(spots, settings_.choose_min_pixels ? SpotSettings::usual_min_pixels : settings_.min_pixels,
                     work.result);
    work.result.values[strong_] = int64_t{strong_pixels};
    work.result.values[overflow_] = int64_t{strong_pixels > settings_.max_strong_pixels ? 1 : 0};
}

}  // namespace beambroker
