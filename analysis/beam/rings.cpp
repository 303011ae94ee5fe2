#include "analysis/beam/rings.hpp"

#include <algorithm>

namespace beambroker::beam {

Rings::Rings(const Geometry& geometry, const Grid& grid, PixelPosition start)
    : center{start}, half_size_px_{0.5 * grid.longer_side() * grid.bin} {
    if (!(geometry.pixel_x_m > 0 && geometry.pixel_y_m > 0)) return;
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
    const double nearness = to_beam_px_ / path;
    Point point{stretch * off_axis,
                u,
                v,
                {-change_along(fast_), -change_along(slow_)},
                {u, v, oblong, 2 * u * v, oblong * (u * u + v * v)},
                nearness * nearness * nearness};  // a pixel's solid angle
    double exponent = 0;
    for (size_t i = 0; i < gain_terms; ++i) exponent += log_gain[i] * point.terms[i];
    point.gain *= std::exp(std::clamp(exponent, -3.0, 3.0));
    return point;
}

}  // namespace beambroker::beam
