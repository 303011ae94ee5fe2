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
    static constexpr size_t gain_terms = 5;

    struct Point {
        double radius;            ///< grows with the scattering angle; in pixels near the beam
        double u, v;              ///< across the beam, in halves of the detector's longer side
        PixelPosition by_center;  ///< how the radius changes with the centre
        std::array<double, gain_terms> terms;
        double gain;
    };

    Rings(const Geometry& geometry, const Grid& grid, PixelPosition start);

    Point at(const Cell& cell) const;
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
    double uncertainty_px;
    double explained;  ///< the share of the grid's variance that the rings account for
    bool tilted;       ///< whether the tilt is too large to be chance
};

enum class Tilt { fixed, free };

/// Refines the centre and the gain by robust least squares. Absent if the grid has nothing to fix the centre by.
std::optional<RingFit> fit_rings(const Grid& grid, Rings rings, Tilt tilt);

}  // namespace beambroker::beam
