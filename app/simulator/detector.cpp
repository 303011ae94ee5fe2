#include "app/simulator/detector.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "input/frame_source.hpp"

namespace beambroker::simulator {
namespace {

struct Model {
    const char* name;
    uint32_t modules_across;
    uint32_t modules_down;
};

constexpr std::array<Model, 5> models{{{"500K", 1, 1}, {"1M", 1, 2}, {"4M", 2, 4}, {"9M", 3, 6}, {"16M", 4, 8}}};
constexpr uint32_t module_width = 1028;
constexpr uint32_t module_height = 512;
constexpr uint32_t gap_width = 12;
constexpr uint32_t gap_height = 38;
constexpr float share_in_shadow = 0.03F;  // scattered by the air behind the beam stop

/// Small means are drawn by inversion, which with exp(-mean) at hand is several times faster than the library.
uint32_t draw_poisson(double mean, double chance_of_none, Random& random) {
    constexpr double largest_inverted = 20;
    if (mean > largest_inverted) {
        return static_cast<uint32_t>(std::poisson_distribution<int64_t>{std::min(mean, 1e9)}(random));
    }
    double left = static_cast<double>(random() >> 11) * 0x1p-53;
    uint32_t count = 0;
    // The chances are rounded, so they may sum to a hair under 1: the second test ends the search then.
    for (double chance = chance_of_none; left >= chance && (chance > 1e-9 || count < mean); chance *= mean / count) {
        left -= chance;
        ++count;
    }
    return count;
}

}  // namespace

std::vector<std::string> detector_names() {
    std::vector<std::string> names(models.size());
    std::ranges::transform(models, names.begin(), &Model::name);
    return names;
}

SeriesHeader describe_detector(const std::string& name, PixelType type) {
    const auto* model = std::ranges::find(models, name, &Model::name);
    if (model == models.end()) fail("there is no simulated detector named {}", name);
    SeriesHeader header;
    header.key.id = 1;
    header.start_date = std::chrono::system_clock::now();
    header.width = model->modules_across * (module_width + gap_width) - gap_width;
    header.height = model->modules_down * (module_height + gap_height) - gap_height;
    header.pixel_type = type;
    header.limits.saturation = PixelRange::of(type, {}).high - (bytes_per_pixel(type) == 1 ? 1 : 0);
    header.detector_description = "simulated " + name;
    header.sensor_material = "Si";
    header.sensor_thickness_m = 450e-6;
    header.pixel_mask_applied = true;

    std::vector<uint32_t> mask(header.pixel_count());
    for (size_t i = 0; i < mask.size(); ++i) {
        const bool in_gap = i % header.width % (module_width + gap_width) >= module_width ||
                            i / header.width % (module_height + gap_height) >= module_height;
        mask[i] = in_gap ? 1 : 0;
    }
    header.channels.push_back({.name = "threshold_1", .mask = share(std::move(mask))});

    // The distance puts the edge at about 2.7 Å on every model.
    Geometry& geometry = header.geometry;
    geometry.wavelength_A = 1;
    geometry.pixel_x_m = geometry.pixel_y_m = 75e-6;
    geometry.place({header.width / 2.0 + 12, header.height / 2.0 + 31}, 0.1 * model->modules_across);
    return header;
}

Exposer::Exposer(const SeriesHeader& header, std::vector<float> background, double spot_sigma_px, Flaws flaws)
    : header_{header},
      background_{std::move(background)},
      chance_of_none_(background_.size()),
      spot_sigma_px_{spot_sigma_px},
      flaws_{std::move(flaws)} {
    for (size_t i = 0; i < flaws_.shadow.size(); ++i) {
        if (flaws_.shadow[i] != 0) background_[i] *= share_in_shadow;
    }
    std::ranges::transform(background_, chance_of_none_.begin(), [](float mean) { return std::exp(-mean); });
}

void Exposer::add_spot(const PlantedSpot& spot, Random& random, std::vector<uint32_t>& counts) const {
    const auto share_in = [&](double offset_px) {
        const double scale = 1 / (spot_sigma_px_ * std::numbers::sqrt2);
        return 0.5 * (std::erf((offset_px + 0.5) * scale) - std::erf((offset_px - 0.5) * scale));
    };
    const int64_t reach = std::lround(5 * spot_sigma_px_);
    const int64_t center_x = std::lround(spot.x_px);
    const int64_t center_y = std::lround(spot.y_px);
    for (int64_t y = std::max<int64_t>(center_y - reach, 0); y <= center_y + reach && y < header_.height; ++y) {
        const double in_row = spot.counts * share_in(static_cast<double>(y) - spot.y_px);
        for (int64_t x = std::max<int64_t>(center_x - reach, 0); x <= center_x + reach && x < header_.width; ++x) {
            const auto index = static_cast<size_t>(y * header_.width + x);
            if (!flaws_.shadow.empty() && flaws_.shadow[index] != 0) continue;
            const double mean = in_row * share_in(static_cast<double>(x) - spot.x_px);
            counts[index] += draw_poisson(mean, std::exp(-mean), random);
        }
    }
}

EncodedImage Exposer::expose(const std::vector<PlantedSpot>& spots, Random& random, Encoding encoding) const {
    std::vector<uint32_t> counts(background_.size());
    for (size_t i = 0; i < counts.size(); ++i) counts[i] = draw_poisson(background_[i], chance_of_none_[i], random);
    for (const PlantedSpot& spot : spots) add_spot(spot, random, counts);
    for (const auto& [index, extra] : flaws_.hot_pixels) {
        counts[index] = extra ? counts[index] + draw_poisson(*extra, std::exp(-*extra), random) : UINT32_MAX;
    }

    const PixelType type = header_.pixel_type.value_or(PixelType::uint16);
    const PixelRange range = PixelRange::of(type, header_.limits);
    const std::vector<uint32_t>& gaps = *header_.channels.front().mask;
    return with_pixel_bits(type, [&]<class Bits>(Bits) {
        std::vector<Bits> pixels(counts.size());
        for (size_t i = 0; i < pixels.size(); ++i) {
            pixels[i] = static_cast<Bits>(gaps[i] != 0 ? range.no_data : std::min<int64_t>(counts[i], range.high + 1));
        }
        return encode_image(bytes_of(pixels), header_.width, header_.height, type, encoding);
    });
}

}  // namespace beambroker::simulator
