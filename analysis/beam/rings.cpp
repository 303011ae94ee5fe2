#include "analysis/beam/rings.hpp"

#include <algorithm>

namespace beambroker::beam {

Rings::Rings(const Geometry& geometry, const Grid& grid, PixelPosition start)
    : center{start}, half_size_px_{0.5 * grid.longer_side() * grid.bin} {
    if (geometry.pixel_x_m <= 0 || geometry.pixel_y_m <= 0) return;
    const double facing = std::abs(cross(geometry.fast, geometry.slow).z);
    if (geometry.distance_m() > 0 && facing > 0.01 && facing < 1 - 1e-12) {
        fast_ = geometry.fast;
        slow_ = geometry.slow;
        to_beam_px_ = geometry.distance_m() / facing / geometry.pixel_x_m;
    }
    slow_ = (geometry.pixel_y_m / geometry.pixel_x_m) * slow_;
}

Rings::Point Rings::at(const Cell& cell) const {
    const Vec3 ray = Vec3{0, 0, to_beam_px_} + (cell.x - center.x) * fast_ + (cell.y - center.y) * slow_;
    const double off_axis = std::sqrt(ray.x * ray.x + ray.y * ray.y + 1e-12);
    const double path = length(ray);
    // The stereographic projection, 2 tan(θ), stays finite at right angles to the beam.
    const double projection = 2 * to_beam_px_ / (path + ray.z);
    const double u = projection * ray.x / half_size_px_;
    const double v = projection * ray.y / half_size_px_;
    const double stretch = projection * std::clamp(1 + tilt[0] * u + tilt[1] * v, 0.5, 2.0);
    const auto change_along = [&](Vec3 step) {
        return stretch * ((ray.x * step.x + ray.y * step.y) / off_axis -
                          off_axis * (dot(ray, step) / path + step.z) / (path + ray.z));
    };

    const double oblong = u * u - v * v;
    const double squared = u * u + v * v;
    // Air scatter is most lopsided near the beam: these peak at 0.4 and 0.1 of the way to the detector's edge.
    const double wide = 0.8 / (0.16 + squared);
    const double close = 0.2 / (0.01 + squared);
    const double nearness = to_beam_px_ / path;
    Point point{std::min(8 * half_size_px_, stretch * off_axis),  // it has no bound backwards
                u,
                v,
                {-change_along(fast_), -change_along(slow_)},
                {oblong, 2 * u * v, oblong * squared, wide * oblong, u, v, wide * u, wide * v, close * u, close * v},
                nearness * nearness * nearness};  // a pixel's solid angle
    double exponent = 0;
    for (size_t i = 0; i < gain_terms; ++i) exponent += log_gain[i] * point.terms[i];
    point.gain *= std::exp(std::clamp(exponent, -3.0, 3.0));
    return point;
}

std::optional<PixelPosition> Rings::onto_facing_plane(PixelPosition place) const {
    const Vec3 ray = Vec3{0, 0, to_beam_px_} + (place.x - center.x) * fast_ + (place.y - center.y) * slow_;
    if (ray.z <= 0) return std::nullopt;
    return PixelPosition{ray.x * to_beam_px_ / ray.z, ray.y * to_beam_px_ / ray.z};
}

PixelPosition Rings::from_facing_plane(PixelPosition place) const {
    const Vec3 ray{place.x, place.y, to_beam_px_};
    const Vec3 normal = cross(fast_, slow_);
    const Vec3 in_plane = (to_beam_px_ * normal.z / dot(ray, normal)) * ray - Vec3{0, 0, to_beam_px_};
    return {center.x + dot(in_plane, fast_), center.y + dot(in_plane, slow_) / dot(slow_, slow_)};
}

}  // namespace beambroker::beam
