#pragma once

#include <array>
#include <optional>

#include "analysis/beam/grid.hpp"
#include "core/geometry.hpp"

namespace beambroker::beam {

/// A picture of the scattering: a profile that depends on the scattering angle alone, times a smooth gain that takes
/// up polarisation and absorption. This is all of it but the profile, which follows from the data.
class Rings {
public:
    static constexpr size_t gain_terms = 10;
    static constexpr size_t even_terms = 4;  ///< the first ones, which a turn by 180° leaves alone

    struct Point {
        double radius;            ///< grows with the scattering angle; in pixels near the beam
        double u, v;              ///< across the beam, in halves of the detector's longer side
        PixelPosition by_center;  ///< how the radius changes with the centre
        std::array<double, gain_terms> terms;
        double gain;
    };

    Rings(const Geometry& geometry, const Grid& grid, PixelPosition start);

    Point at(const Cell& cell) const;
    /// Where the ray to a place on the detector meets the plane that faces the beam at the centre, in pixels from
    /// there; absent if it runs backwards. And the reverse.
    std::optional<PixelPosition> onto_facing_plane(PixelPosition place) const;
    PixelPosition from_facing_plane(PixelPosition place) const;
    /// Whether the geometry has the detector at an angle to the beam, or its pixels oblong.
    bool distorted() const { return fast_.z != 0 || slow_.z != 0 || std::abs(length(slow_) - 1) > 1e-6; }
    double half_size_px() const { return half_size_px_; }

    PixelPosition center;
    std::array<double, gain_terms> log_gain{};  ///< the factors of Point::terms
    std::array<double, 2> tilt{};               ///< beyond the geometry's: radii grow by these times u and v

private:
    Vec3 fast_{1, 0, 0};  ///< one pixel's step, in widths of a pixel
    Vec3 slow_{0, 1, 0};
    double to_beam_px_ = 1e9;  ///< from the sample; it matters only on a tilted detector
    double half_size_px_;
};

struct RingFit {
    Rings rings;
    double precision_px;    ///< of the centre, if the picture were true and only noise stood in the way
    double uncertainty_px;  ///< with what the parts of the image disagree by
    double explained;       ///< the share of the grid's variance that the rings account for
    double gain_spread;     ///< the root mean square of the fitted gain's logarithm
    double tilt_sigmas;     ///< the tilt over its own uncertainty
};

enum class Tilt { fixed, free };

/// Refines the centre and the gain by robust least squares. Absent if the grid is empty, or as soon as it is clear that
/// the precision will be worse than `precision_to_beat_px`.
std::optional<RingFit> fit_rings(const Grid& grid, Rings rings, Tilt tilt, double precision_to_beat_px = HUGE_VAL);

}  // namespace beambroker::beam
