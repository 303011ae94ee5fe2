#pragma once

#include <cmath>
#include <numbers>

#include "core/host_device.hpp"

/// All directions are in the NeXus frame: the sample at the origin, z along the beam, y up, x to the left looking
/// downstream. Pixel positions count from the outer corner of the first pixel.
namespace beambroker {

struct Vec3 {
    double x = 0;
    double y = 0;
    double z = 0;

    bool operator==(const Vec3&) const = default;
};

constexpr Vec3 operator+(Vec3 a, Vec3 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}
constexpr Vec3 operator-(Vec3 a, Vec3 b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}
constexpr Vec3 operator*(double factor, Vec3 a) {
    return {factor * a.x, factor * a.y, factor * a.z};
}
constexpr double dot(Vec3 a, Vec3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}
constexpr Vec3 cross(Vec3 a, Vec3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
BB_HOST_DEVICE inline double length(Vec3 a) {
    return std::sqrt(dot(a, a));
}
inline Vec3 unit(Vec3 a) {
    return (1 / length(a)) * a;
}

/// A right-handed turn about `axis`, which need not have unit length.
Vec3 rotate(Vec3 vector, Vec3 axis, double angle_rad);

constexpr double radians(double angle_deg) {
    return angle_deg * std::numbers::pi / 180;
}
constexpr double degrees(double angle_rad) {
    return angle_rad * 180 / std::numbers::pi;
}

struct PixelPosition {
    double x = 0;
    double y = 0;

    bool operator==(const PixelPosition&) const = default;
};

}  // namespace beambroker
