#pragma once

#include "analysis/crystallography/merge/table.hpp"

namespace beambroker::merging {

/// The direction in which each of a sweep's rays leaves the crystal, as the real spherical harmonics of orders 1 to 4.
/// The beam's path through the crystal needs none, since it depends on the angle alone, as the scale does.
class RayHarmonics {
public:
    static constexpr int highest_order = 4;
    static constexpr size_t count = highest_order * (highest_order + 2);

    /// Every observation lies on the Ewald sphere, which gives the beam's direction at each angle without any header.
    /// Nothing for a sweep that is too short for that, or whose angles do not fit its indices.
    static std::optional<RayHarmonics> of(std::span<const Row> rows, const Uniques& uniques);

    /// Each has a mean square of 1 over the sphere.
    std::array<double, count> at(const Row& row, const Uniques& uniques) const;

private:
    Vec3 beam_at(double angle_deg) const;

    std::array<Vec3, 3> beam_inv_A_;  // its constant part, and those that go with the cosine and the sine
};

}  // namespace beambroker::merging
