#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>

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

/// Photon energy in eV times wavelength in Å.
constexpr double hc_eV_A = 12398.419843320026;

struct PixelPosition {
    double x = 0;
    double y = 0;

    bool operator==(const PixelPosition&) const = default;
};

/// From the sample to a point on the detector.
struct Ray {
    Vec3 direction;
    double path_m;
    double q_inv_A;

    double two_theta_rad() const { return std::atan2(std::hypot(direction.x, direction.y), direction.z); }
    /// pyFAI's χ. On an upright detector it turns from the image's +x towards its +y.
    double azimuth_rad() const { return std::atan2(-direction.y, -direction.x); }
};

/// Turns a resolution in Å into q in 1/Å, and back.
constexpr double reciprocal_of(double d_A) {
    return 2 * std::numbers::pi / d_A;
}

/// How a detector's pixels lie. Scattering angles can be worked out only for one flat, regular array.
enum class PixelLayout : uint8_t { flat, curved, separate_modules, uneven };

/// As files and streams spell it.
const char* name_of(PixelLayout layout);
/// A name that is not known is taken for `uneven`.
PixelLayout pixel_layout_named(std::string_view name);

/// Lengths that the frames' source stated, and that cannot be in the unit that it gave them. 0 where there is none.
struct ImplausibleLengths {
    double distance_m = 0;
    double pixel_m = 0;
    double wavelength_A = 0;

    bool operator==(const ImplausibleLengths&) const = default;
};

/// Why a PONI file does not place the frames' pixels. As it is made, it says that the file does.
struct PoniMisfit {
    PixelLayout layout = PixelLayout::flat;  ///< of the detector that the file names
    uint32_t width = 0;                      ///< of that detector, if the frames have another size
    uint32_t height = 0;

    bool operator==(const PoniMisfit&) const = default;
};

/// A flat detector and the beam. A length of 0 means that nobody stated it.
struct Geometry {
    double wavelength_A = 0;
    double pixel_x_m = 0;
    double pixel_y_m = 0;
    Vec3 corner_m;
    Vec3 fast{-1, 0, 0};
    Vec3 slow{0, -1, 0};
    PixelPosition unplaced_center;  ///< the beam centre, while there is no pixel size to place the detector by it
    double unplaced_swing_deg = 0;  ///< a two-theta angle that the pose leaves out, because its axis is not known
    PixelLayout layout = PixelLayout::flat;  ///< as the frames' source has it
    PoniMisfit poni_misfit;
    ImplausibleLengths implausible;

    Vec3 position_m(double x_px, double y_px) const {
        return corner_m + (x_px * pixel_x_m) * fast + (y_px * pixel_y_m) * slow;
    }

    Ray ray_to(double x_px, double y_px) const {
        const Vec3 position = position_m(x_px, y_px);
        const double path_m = length(position);
        const Vec3 direction = (1 / path_m) * position;
        return {direction, path_m, reciprocal_of(wavelength_A) * length(direction - Vec3{0, 0, 1})};
    }

    /// From the sample to the detector's plane, along its normal.
    double distance_m() const { return std::abs(dot(corner_m, cross(fast, slow))); }

    /// Where the line of the beam meets the detector's plane; (0, 0) if it does not.
    PixelPosition beam_center() const;

    /// Moves the detector, without turning it, to this beam centre and distance.
    void place(PixelPosition center, double distance_m);

    /// Whether the detector faces the beam squarely, with its first pixel at the top left seen from the sample.
    bool upright() const { return fast == Geometry{}.fast && slow == Geometry{}.slow; }

    /// Why no pose of a flat array can describe the pixels.
    std::optional<std::string> layout_defect() const;

    /// Why scattering angles cannot be worked out, and which setting would mend that.
    std::optional<std::string> defect() const;

    bool operator==(const Geometry&) const = default;
};

}  // namespace beambroker
