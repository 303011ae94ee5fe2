#include "core/lattice.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace beambroker {
namespace {

constexpr double shortest_axis_A = 1;
constexpr double longest_axis_A = 3000;
/// Of the volume that right angles would give.
constexpr double flattest = 0.05;

double squared_volume_of_unit_axes(const std::array<double, 3>& angles_deg) {
    const double x = std::cos(radians(angles_deg[0]));
    const double y = std::cos(radians(angles_deg[1]));
    const double z = std::cos(radians(angles_deg[2]));
    return 1 - x * x - y * y - z * z + 2 * x * y * z;
}

}  // namespace

std::optional<std::string> UnitCell::defect() const {
    for (const double length_A : lengths_A) {
        if (length_A >= shortest_axis_A && length_A <= longest_axis_A) continue;
        return fmt::format("an axis of {} A is not between {} and {} A", length_A, shortest_axis_A, longest_axis_A);
    }
    const bool in_range = std::ranges::all_of(angles_deg, [](double angle) { return angle > 0 && angle < 180; });
    if (in_range && squared_volume_of_unit_axes(angles_deg) >= flattest * flattest) return std::nullopt;
    return fmt::format("angles of {}, {} and {} degrees enclose no volume, or hardly any", angles_deg[0], angles_deg[1],
                       angles_deg[2]);
}

std::array<double, 6> UnitCell::numbers() const {
    return {lengths_A[0], lengths_A[1], lengths_A[2], angles_deg[0], angles_deg[1], angles_deg[2]};
}

Lattice Lattice::of(const UnitCell& cell) {
    const auto [a, b, c] = cell.lengths_A;
    const double cos_alpha = std::cos(radians(cell.angles_deg[0]));
    const double cos_beta = std::cos(radians(cell.angles_deg[1]));
    const double cos_gamma = std::cos(radians(cell.angles_deg[2]));
    const double sin_gamma = std::sin(radians(cell.angles_deg[2]));
    return {{Vec3{a, 0, 0}, b * Vec3{cos_gamma, sin_gamma, 0},
             c * Vec3{cos_beta, (cos_alpha - cos_beta * cos_gamma) / sin_gamma,
                      std::sqrt(squared_volume_of_unit_axes(cell.angles_deg)) / sin_gamma}}};
}

UnitCell Lattice::cell() const {
    UnitCell cell;
    for (size_t i = 0; i < 3; ++i) {
        const Vec3 one = axes[(i + 1) % 3];
        const Vec3 other = axes[(i + 2) % 3];
        cell.lengths_A[i] = length(axes[i]);
        cell.angles_deg[i] = degrees(std::atan2(length(cross(one, other)), dot(one, other)));
    }
    return cell;
}

Lattice Lattice::reciprocal() const {
    const double scale = 1 / volume();
    return {{scale * cross(axes[1], axes[2]), scale * cross(axes[2], axes[0]), scale * cross(axes[0], axes[1])}};
}

Lattice Lattice::turned(Vec3 axis, double angle_rad) const {
    return {{rotate(axes[0], axis, angle_rad), rotate(axes[1], axis, angle_rad), rotate(axes[2], axis, angle_rad)}};
}

}  // namespace beambroker
