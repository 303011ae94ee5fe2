#include "core/geometry.hpp"

#include <vector>

#include <fmt/core.h>

#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr double edge_on = 1e-9;

}  // namespace

Vec3 rotate(Vec3 vector, Vec3 axis, double angle_rad) {
    const Vec3 direction = unit(axis);
    const double cosine = std::cos(angle_rad);
    return cosine * vector + std::sin(angle_rad) * cross(direction, vector) +
           ((1 - cosine) * dot(direction, vector)) * direction;
}

PixelPosition Geometry::beam_center() const {
    const Vec3 normal = cross(fast, slow);
    if (pixel_x_m <= 0 || pixel_y_m <= 0) return unplaced_center;
    if (std::abs(normal.z) < edge_on) return {};
    const Vec3 in_plane = Vec3{0, 0, dot(corner_m, normal) / normal.z} - corner_m;
    return {dot(in_plane, fast) / pixel_x_m, dot(in_plane, slow) / pixel_y_m};
}

void Geometry::place(PixelPosition center, double distance_m) {
    unplaced_center = pixel_x_m > 0 && pixel_y_m > 0 ? PixelPosition{} : center;
    const double slant = std::max(std::abs(cross(fast, slow).z), edge_on);
    corner_m = Vec3{0, 0, distance_m / slant} - (center.x * pixel_x_m) * fast - (center.y * pixel_y_m) * slow;
}

std::optional<std::string> Geometry::defect() const {
    if (unplaced_swing_deg != 0) {
        return fmt::format(
            "the detector is swung out by {} degrees about an unknown axis; set geometry.poni_file, "
            "or geometry.corner_mm, fast_axis and slow_axis",
            unplaced_swing_deg);
    }
    std::vector<std::string> unset;
    std::vector<std::string> keys;
    const auto note = [&](bool missing, const char* what, const char* key) {
        if (!missing) return;
        unset.push_back(fmt::format("the {} is 0", what));
        keys.emplace_back(key);
    };
    note(pixel_x_m <= 0 || pixel_y_m <= 0, "pixel size", "geometry.pixel_size_mm");
    note(!(wavelength_A > 0), "wavelength", "geometry.wavelength_A");
    note(!(distance_m() > 0), "detector distance", "geometry.distance_mm");
    note(corner_m.x == 0 && corner_m.y == 0 && unplaced_center == PixelPosition{}, "beam centre",
         "geometry.beam_center_px");
    if (unset.empty()) return std::nullopt;
    return fmt::format("{}; set {} on the detector or as {}", join(unset, ", "), unset.size() == 1 ? "it" : "them",
                       join(keys, ", "));
}

}  // namespace beambroker
