#include "app/crystallography/flaws.hpp"

#include <array>
#include <cmath>

#include "core/error.hpp"

namespace beambroker::simulator {
namespace {

struct IceRing {
    double d_A;
    double height;
};

constexpr std::array<IceRing, 9> ice{{{3.90, 1.0},
                                      {3.67, 0.7},
                                      {3.44, 0.6},
                                      {2.67, 0.3},
                                      {2.25, 0.7},
                                      {2.07, 0.6},
                                      {1.95, 0.1},
                                      {1.92, 0.4},
                                      {1.88, 0.1}}};
constexpr double ice_sigma_inv_A = 0.006;

constexpr double stop_radius_px = 36;
constexpr PixelPosition stop_offset_px{3, -2};
constexpr double arm_half_width_px = 8;
constexpr double arm_angle_rad = radians(160);

}  // namespace

double ice_rings(double q_inv_A) {
    double sum = 0;
    for (const auto& [d_A, height] : ice) {
        const double sigmas = (q_inv_A - 2 * std::numbers::pi / d_A) / ice_sigma_inv_A;
        if (std::abs(sigmas) < 6) sum += height * std::exp(-0.5 * sigmas * sigmas);
    }
    return sum;
}

std::vector<uint8_t> beam_stop_shadow(const SeriesHeader& header) {
    const Geometry& geometry = header.geometry;
    const PixelPosition beam = geometry.beam_center();
    const auto from_the_beam = [&](double x_px, double y_px) -> PixelPosition {
        if (geometry.is_plain()) return {x_px - beam.x, y_px - beam.y};
        const Vec3 position = geometry.position_m(x_px, y_px);
        const double scale = -geometry.distance_m() / position.z / geometry.pixel_x_m;
        return {scale * position.x, scale * position.y};
    };
    const PixelPosition arm{std::cos(arm_angle_rad), std::sin(arm_angle_rad)};
    const std::vector<uint32_t>& gaps = *header.channels.front().mask;
    std::vector<uint8_t> shadow(header.pixel_count());
    for (uint32_t y = 0; y < header.height; ++y) {
        for (uint32_t x = 0; x < header.width; ++x) {
            const PixelPosition at = from_the_beam(x + 0.5, y + 0.5);
            const double dx = at.x - stop_offset_px.x;
            const double dy = at.y - stop_offset_px.y;
            const bool behind_stop = dx * dx + dy * dy < stop_radius_px * stop_radius_px;
            const bool behind_arm =
                dx * arm.x + dy * arm.y > 0 && std::abs(dy * arm.x - dx * arm.y) < arm_half_width_px;
            const size_t index = size_t{y} * header.width + x;
            shadow[index] = gaps[index] == 0 && (behind_stop || behind_arm) ? 1 : 0;
        }
    }
    return shadow;
}

std::vector<HotPixel> random_hot_pixels(const SeriesHeader& header, uint32_t count, Random random) {
    if (count > header.pixel_count() / 100) {
        fail("{} hot pixels are too many; this detector can have {}", count, header.pixel_count() / 100);
    }
    const std::vector<uint32_t>& gaps = *header.channels.front().mask;
    std::vector<bool> taken(gaps.size());
    std::vector<HotPixel> pixels;
    while (pixels.size() < count) {
        const size_t index = random() % gaps.size();
        if (gaps[index] != 0 || taken[index]) continue;
        taken[index] = true;
        const double counts = 50 * std::pow(100, std::uniform_real_distribution<double>{}(random));
        pixels.push_back({index, pixels.size() % 5 == 4 ? std::nullopt : std::optional{counts}});
    }
    return pixels;
}

}  // namespace beambroker::simulator
