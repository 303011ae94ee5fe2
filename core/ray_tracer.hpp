#pragma once

#include <vector>

#include "core/geometry.hpp"

/// From a ray to the pixel that counts it. Rays start at the sample, and have unit length.
namespace beambroker {

/// One panel, for both processors.
class PanelPlane {
public:
    PanelPlane() = default;
    PanelPlane(const Panel& placed, const Parallax& parallax);

    /// Where the ray is absorbed, in the array and whatever the window. False if it runs away from the plane.
    BB_HOST_DEVICE bool meets(Vec3 ray, PixelPosition& at) const {
        const double cosine = dot(ray, normal_);
        if (!(cosine > 0)) return false;
        const double depth_m = parallax_.applies() ? parallax_.depth_m(cosine) : 0;
        const Vec3 from_origin = ((distance_m_ + depth_m) / cosine) * ray - origin_m_;
        at = {window_.x + dot(from_origin, columns_per_m_), window_.y + dot(from_origin, rows_per_m_)};
        return true;
    }

    BB_HOST_DEVICE bool holds(PixelPosition at) const {
        return at.x >= window_.x && at.x < window_.right() && at.y >= window_.y && at.y < window_.bottom();
    }

    BB_HOST_DEVICE bool operator()(Vec3 ray, PixelPosition& at) const { return meets(ray, at) && holds(at); }
    double path_m(Vec3 ray) const { return distance_m_ / dot(ray, normal_); }

private:
    PixelWindow window_;
    Vec3 origin_m_, normal_, columns_per_m_, rows_per_m_;
    double distance_m_ = 0;
    Parallax parallax_;
};

/// Any detector, on the host.
class RayTracer {
public:
    RayTracer(const Geometry& geometry, uint32_t width, uint32_t height);

    /// False if the ray misses it. Where one panel hides another, it is on the nearer.
    bool operator()(Vec3 ray, PixelPosition& at) const;

private:
    /// A panel is tried only for rays within a cone that holds it.
    struct Cone {
        Vec3 axis;
        double least_cosine;
    };

    std::vector<Cone> cones_;
    std::vector<PanelPlane> planes_;
    Distortion distortion_;
};

}  // namespace beambroker
