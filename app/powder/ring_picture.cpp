#include "app/powder/ring_picture.hpp"

#include <algorithm>
#include <numbers>

#include "writer/export/image_files.hpp"

namespace beambroker::powder {
namespace {

constexpr uint8_t darkest_shade = 253;
constexpr uint8_t invalid_shade = 254;
constexpr uint8_t ring_shade = 255;

/// On a logarithmic scale, from a tenth of the pixels to all but the brightest thousandth.
Bytes shades_of(const Pattern& pattern) {
    std::vector<float> valid;
    std::ranges::copy_if(pattern.values, std::back_inserter(valid), [](float value) { return std::isfinite(value); });
    std::ranges::sort(valid);
    const float white = valid.empty() ? 0 : valid[valid.size() / 10];
    const float range = valid.empty() ? 0 : valid[valid.size() - 1 - valid.size() / 1000] - white;
    Bytes shades(pattern.values.size());
    std::ranges::transform(pattern.values, shades.begin(), [&](float value) {
        if (!std::isfinite(value)) return invalid_shade;
        const float share = range > 0 ? std::clamp((value - white) / range, 0.0F, 1.0F) : 0;
        return static_cast<uint8_t>(darkest_shade * std::log10(1 + 99 * share) / 2);
    });
    return shades;
}

}  // namespace

std::string ring_picture(const Pattern& pattern, const Calibration& calibration) {
    constexpr double dash_px = 12;
    const uint32_t binning =
        std::min({std::max(pattern.width, pattern.height) / 2200 + 1, pattern.width, pattern.height});
    const Pattern less = pattern.binned(binning);
    Bytes shades = shades_of(less);
    const Pose& pose = calibration.pose.value();
    for (size_t y = 0, pixel = 0; y < less.height; ++y) {
        for (size_t x = 0; x < less.width; ++x, ++pixel) {
            const PixelPosition place{(static_cast<double>(x) + 0.5) * binning,
                                      (static_cast<double>(y) + 0.5) * binning * less.aspect};
            const double across = (place.x - pose.centre.x) / binning;
            const double down = (place.y - pose.centre.y) / binning;
            if (std::min(std::abs(across), std::abs(down)) < 0.6 &&
                std::max(std::abs(across), std::abs(down)) < dash_px)
                shades[pixel] = ring_shade;
            const auto [tan_theta, per_px] = pose.at(place);
            const double ring = calibration.rings.tan_theta[calibration.rings.nearest(tan_theta)];
            if (std::abs(tan_theta - ring) > 0.6 * binning * per_px) continue;
            const double dashes = std::max(std::round(2 * ring * pose.path_px / binning / dash_px), 4.0);
            if (std::sin(std::atan2(down, across) * 2 * dashes) > 0.5) shades[pixel] = ring_shade;
        }
    }
    Colours palette{};
    for (size_t shade = 0; shade <= darkest_shade; ++shade)
        palette.at(shade).fill(static_cast<uint8_t>(255 - shade * 255 / darkest_shade));
    palette[invalid_shade] = {150, 180, 225};
    palette[ring_shade] = {240, 30, 30};
    return png_file(shades, less.width, less.height, palette);
}

}  // namespace beambroker::powder
