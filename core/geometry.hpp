#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/detector.hpp"
#include "core/distortion.hpp"
#include "core/parallax.hpp"

namespace beambroker {

/// Photon energy in eV times wavelength in Å.
constexpr double hc_eV_A = 12398.419843320026;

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

/// How a detector's pixels lie. Scattering angles can be worked out only where they are on flat panels whose places
/// are known.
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

/// The detector and the beam. A length of 0 means that nobody stated it. The first members describe one flat panel that
/// fills the array. If there are several, they describe the one nearest the beam as if it did, and all move with it.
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
    Detector panels;  ///< with their origins counted from `corner_m`; empty if there is only the one
    Parallax parallax;
    Distortion distortion;
    std::string fault;  ///< why the settings' geometry cannot be used for these frames, if it cannot

    /// On the sensor's surface.
    Vec3 position_m(double x_px, double y_px) const {
        if (!is_plain()) return position_of_any_m(x_px, y_px);
        return corner_m + (x_px * pixel_x_m) * fast + (y_px * pixel_y_m) * slow;
    }

    /// Within the sensor, where the photons that are counted there were absorbed on average.
    Vec3 absorbed_at_m(double x_px, double y_px) const {
        const Vec3 position = position_m(x_px, y_px);
        if (!parallax.applies()) return position;
        const Vec3 normal = panels.empty() ? cross(fast, slow) : normal_at(x_px, y_px);
        const double along_m = dot(position, normal);
        return position + std::copysign(parallax.depth_m(std::abs(along_m), length(position)), along_m) * normal;
    }

    Ray ray_to(double x_px, double y_px) const {
        const Vec3 position = parallax.use == Parallax::Use::all ? absorbed_at_m(x_px, y_px) : position_m(x_px, y_px);
        const double path_m = length(position);
        const Vec3 direction = (1 / path_m) * position;
        return {direction, path_m, reciprocal_of(wavelength_A) * length(direction - Vec3{0, 0, 1})};
    }

    /// Of a pixel, relative to one at the foot of the normal that `distance_m` is along.
    double solid_angle(double x_px, double y_px) const;

    /// Whether it is one panel with evenly spaced pixels.
    bool is_plain() const { return panels.empty() && distortion.empty(); }
    /// All of them, or the one, with their origins counted from the sample.
    std::vector<Panel> placed_panels(uint32_t width, uint32_t height) const;
    std::string panel_name(size_t index) const { return panels.empty() ? "p0" : panels.name(index); }
    /// Takes such a list. Throws if windows overlap.
    void set_panels(std::vector<Panel> placed, std::vector<std::string> names);
    /// Has the first members describe that one of its panels, and moves nothing.
    void refer_to(const Panel& placed);
    /// Makes it that panel alone, continued over the whole array.
    void continue_panel(const Panel& placed);

    /// From the sample to the detector's plane, along its normal.
    double distance_m() const { return std::abs(dot(corner_m, cross(fast, slow))); }

    /// Where the line of the beam meets the detector's plane; (0, 0) if it does not.
    PixelPosition beam_center() const;

    /// Moves the detector, without turning it, to this beam centre and distance.
    void place(PixelPosition center, double distance_m);

    /// Whether the detector faces the beam squarely, with its first pixel at the top left seen from the sample.
    bool upright() const { return fast == Geometry{}.fast && slow == Geometry{}.slow; }

    /// Why the places of the pixels are not known, wherever the detector stands.
    std::optional<std::string> layout_defect() const;

    /// Why scattering angles cannot be worked out, and which setting would mend that.
    std::optional<std::string> defect() const;

    bool operator==(const Geometry&) const = default;

    // For the functions above.
    Vec3 position_of_any_m(double x_px, double y_px) const;
    Vec3 normal_at(double x_px, double y_px) const;
};

}  // namespace beambroker
