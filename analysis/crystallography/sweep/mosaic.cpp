#include "analysis/crystallography/sweep/mosaic.hpp"

#include <limits>

#include "analysis/crystallography/integrate/predict.hpp"

namespace beambroker::sweep {

std::optional<Extent> extent_of(const SweepModel& model, const JoinedSpot& spot) {
    const auto& [scan, crystal, geometry, slip_rad] = model;
    const Vec3 indices = crystal.lattice.indices_of(indexing::Experiment{geometry, scan}.vector_of(spot.seen));
    const Vec3 point = crystal.lattice.reciprocal().at(indexing::nearest_whole(indices));
    const auto crossing = integration::crossing_of(rotate(point, scan.axis, scan.angle_rad(spot.seen.frame)), scan.axis,
                                                   geometry.wavelength_A);
    if (!crossing) return std::nullopt;
    return Extent{length(point), 1 / std::abs(crossing->rate_inv_A * scan.increment_rad),
                  std::pow(crossing->turn_rad / scan.increment_rad, 2) + spot.frame_variance};
}

// It is sought on a grid. Counting in whole frames adds a twelfth to every variance.
Mosaic mosaic_of(std::span<const Extent> extents) {
    constexpr int steps = 40;
    Mosaic best;
    double least = std::numeric_limits<double>::infinity();
    for (int size = 0; size < steps; ++size) {
        for (int spread = 0; spread < steps; ++spread) {
            const Mosaic mosaic{2e-5 * std::pow(1.15, size), radians(0.01) * std::pow(1.15, spread)};
            double cost = 0;
            for (const Extent& extent : extents) {
                const double sigma = mosaic.sigma_inv_A(extent.inverse_d) * extent.frames_per_inv_A;
                const double variance = sigma * sigma + 1.0 / 12;
                cost += std::log(variance) + std::min(extent.mean_square / variance, 9.0);
            }
            if (cost >= least) continue;
            least = cost;
            best = mosaic;
        }
    }
    return best;
}

}  // namespace beambroker::sweep
