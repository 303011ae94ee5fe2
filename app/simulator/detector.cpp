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

/// Its modules take the places of the EIGER2's, which are about as large.
void make_it_a_jungfrau(SeriesHeader& header, const Model& model) {
    const uint32_t modules = model.modules_across * model.modules_down;
    const Panel grid = header.geometry.placed_panels(header.width, header.height).front();
    std::vector<Panel> panels;
    std::vector<std::string> names;
    for (uint32_t i = 0; i < modules; ++i) {
        const uint32_t column = i % model.modules_across;
        const uint32_t row = i / model.modules_across;
        panels.push_back({{0, i * jungfrau::spread_height, jungfrau::spread_width, jungfrau::spread_height},
                          grid.position_m(column * (module_width + gap_width), row * (module_height + gap_height)),
                          grid.fast_m,
                          grid.slow_m});
        names.push_back(fmt::format("m{}", i));
    }
    header.geometry.set_panels(std::move(panels), std::move(names));
    jungfrau::place_chips(header.geometry, modules);
    header.width = jungfrau::module_width;
    header.height = modules * jungfrau::module_height;
    header.channels.front().mask = share(std::vector<uint32_t>(header.pixel_count()));
    header.limits.saturation = jungfrau::most_photons;
    header.sensor_thickness_m = 320e-6;
    header.values = PixelValues::photons;
}

/// Calls `move(panel, its module's middle, that module's own direction in its plane)`.
template <class Move>
void move_modules(SeriesHeader& header, const Move& move) {
    Geometry& geometry = header.geometry;
    std::vector<Panel> panels = geometry.placed_panels(header.width, header.height);
    std::vector<std::string> names = geometry.panels.names();
    if (geometry.panels.empty()) {
        const Panel grid = std::exchange(panels, {}).front();
        for (uint32_t y = 0; y < header.height; y += module_height + gap_height) {
            for (uint32_t x = 0; x < header.width; x += module_width + gap_width) {
                panels.push_back(
                    {{x, y, module_width, module_height}, grid.position_m(x, y), grid.fast_m, grid.slow_m});
                names.push_back(fmt::format("m{}", names.size()));
            }
        }
    }
    constexpr double golden_angle_rad = 2.4;
    const size_t each = header.values == PixelValues::counts ? 1 : 8;
    for (size_t module = 0; module * each < panels.size(); ++module) {
        const auto own = std::span{panels}.subspan(module * each, each);
        const Vec3 middle_m = 0.5 * (own.front().middle_m() + own.back().middle_m());
        const Vec3 direction =
            rotate(unit(own.front().fast_m), own.front().normal(), golden_angle_rad * static_cast<double>(module + 1));
        for (Panel& panel : own) move(panel, middle_m, direction);
    }
    geometry.set_panels(std::move(panels), std::move(names));
}

}  // namespace

std::vector<std::string> detector_names() {
    std::vector<std::string> names;
    for (const char* family : {"", "JF"}) {
        for (const Model& model : models) names.push_back(family + std::string{model.name});
    }
    return names;
}

void tilt_modules(SeriesHeader& header, double angle_deg) {
    move_modules(header, [&](Panel& panel, Vec3 middle_m, Vec3 direction) {
        const auto turned = [&](Vec3 vector) { return rotate(vector, direction, radians(angle_deg)); };
        panel = {panel.window, middle_m + turned(panel.origin_m - middle_m), turned(panel.fast_m),
                 turned(panel.slow_m)};
    });
}

void displace_modules(SeriesHeader& header, double distance_px) {
    move_modules(header, [&](Panel& panel, Vec3 /*middle_m*/, Vec3 direction) {
        panel.origin_m = panel.origin_m + distance_px * length(panel.fast_m) * direction;
    });
}

SeriesHeader describe_detector(const std::string& name, PixelType type) {
    const bool is_jungfrau = name.starts_with("JF");
    const auto* model = std::ranges::find(models, name.substr(is_jungfrau ? 2 : 0), &Model::name);
    if (model == models.end()) fail("there is no simulated detector named {}", name);
    if (is_jungfrau && type != PixelType::uint16) fail("a JUNGFRAU's pixels are uint16");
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
    if (is_jungfrau) make_it_a_jungfrau(header, *model);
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
    const PixelWindow window = header_.geometry.panels.map().window_at(
        static_cast<uint32_t>(center_x), static_cast<uint32_t>(center_y), header_.width, header_.height);
    for (int64_t y = std::max<int64_t>(center_y - reach, window.y); y <= center_y + reach && y < window.bottom(); ++y) {
        const double in_row = spot.counts * share_in(static_cast<double>(y) - spot.y_px);
        for (int64_t x = std::max<int64_t>(center_x - reach, window.x); x <= center_x + reach && x < window.right();
             ++x) {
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
