#pragma once

#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/crystallography/sweep/joiner.hpp"

/// A crystal's mosaic, from how far its spots reach in angle.
namespace beambroker::sweep {

/// A strong spot's extent in angle, about the angle that the model gives it.
struct Extent {
    double inverse_d;
    double frames_per_inv_A;
    double mean_square;
};

/// Weak spots show only their middles, so the strongest third of those that are indexed is used.
constexpr size_t extents_wanted(size_t indexed_spots) {
    return std::clamp<size_t>(indexed_spots / 3, 10, 500);
}

/// Nothing for a spot whose reflection never meets the Ewald sphere.
std::optional<Extent> extent_of(const SweepModel& model, const JoinedSpot& spot);

/// The most likely one.
Mosaic mosaic_of(std::span<const Extent> extents);

}  // namespace beambroker::sweep
