#pragma once

#include <vector>

#include "analysis/crystallography/index/sweep_model.hpp"
#include "core/crystal.hpp"

namespace beambroker::integration {

/// What all predictions of a series share.
struct Aperture {
    uint32_t width;
    uint32_t height;
    std::optional<double> d_min_A;
    std::optional<double> polarization_factor;
};

/// A cell of any size then takes bounded memory.
constexpr size_t most_reflections = 500'000;

// These add the reflections whose centres fall on the detector, with all but their sums filled in.

void predict_still(const Aperture& aperture, const Geometry& geometry, const Crystal& crystal, uint32_t frame,
                   std::vector<Reflection>& reflections);

/// Those of which a part lies in the frame. Their first and last frames are those of the whole, and their partiality is
/// that of this part.
void predict_in_sweep(const Aperture& aperture, const SweepModel& sweep, uint32_t frame,
                      std::vector<Reflection>& reflections);

/// Where a lattice point meets the Ewald sphere.
struct Crossing {
    double turn_rad;  ///< the smaller of the two turns that take it there
    Vec3 ray;
    double rate_inv_A;  ///< how far from the sphere a turn by one radian would take it, at that speed
};

std::optional<Crossing> crossing_of(Vec3 point, Vec3 axis, double wavelength_A);

}  // namespace beambroker::integration
