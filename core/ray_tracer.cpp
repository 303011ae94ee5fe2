#include "core/ray_tracer.hpp"

#include <limits>

namespace beambroker {

PanelPlane::PanelPlane(const Panel& placed, const Parallax& parallax)
    : window_{placed.window}, origin_m_{placed.origin_m}, normal_{placed.normal()}, parallax_{parallax} {
    // Rows and columns need not be at right angles.
    const double area_m2 = length(cross(placed.fast_m, placed.slow_m));
    columns_per_m_ = (1 / area_m2) * cross(placed.slow_m, normal_);
    rows_per_m_ = (1 / area_m2) * cross(normal_, placed.fast_m);
    if (dot(origin_m_, normal_) < 0) normal_ = -1 * normal_;
    distance_m_ = dot(origin_m_, normal_);
}

RayTracer::RayTracer(const Geometry& geometry, uint32_t width, uint32_t height) : distortion_{geometry.distortion} {
    for (const Panel& panel : geometry.placed_panels(width, height)) {
        const Vec3 across = panel.window.width * panel.fast_m;
        const Vec3 down = panel.window.height * panel.slow_m;
        const double radius_m =
            std::max(length(across + down), length(across - down)) / 2 + geometry.parallax.thickness_m;
        const double sine = radius_m / length(panel.middle_m());
        cones_.push_back({unit(panel.middle_m()), sine < 1 && distortion_.empty() ? std::sqrt(1 - sine * sine) : -1});
        planes_.emplace_back(panel, geometry.parallax);
    }
}

bool RayTracer::operator()(Vec3 ray, PixelPosition& at) const {
    constexpr double none = std::numeric_limits<double>::infinity();
    double nearest_m = none;
    for (size_t i = 0; i < cones_.size(); ++i) {
        PixelPosition on_plane;
        if (dot(ray, cones_[i].axis) < cones_[i].least_cosine || !planes_[i].meets(ray, on_plane)) continue;
        if (!distortion_.empty()) on_plane = distortion_.pixel_at(on_plane);
        if (!planes_[i].holds(on_plane) || planes_[i].path_m(ray) >= nearest_m) continue;
        nearest_m = planes_[i].path_m(ray);
        at = on_plane;
    }
    return nearest_m < none;
}

}  // namespace beambroker
