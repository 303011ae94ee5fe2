#pragma once

#include "analysis/crystallography/index/fit.hpp"

/// The passes over all spots that the fits are made of, in vector code.
namespace beambroker::indexing {

/// Of the spots that take part in a fit.
struct Moments {
    double count = 0;
    Vec3 sum;
    Vec3 squares;
    Vec3 products;  // yz, xz, xy

    /// Solves (Σ s sᵀ − centring · Σs Σsᵀ + damping) x = right.
    Vec3 solve(Vec3 right, double damping, double centring = 0) const {
        const Lattice matrix{{Vec3{squares.x + damping, products.z, products.y} - (centring * sum.x) * sum,
                              Vec3{products.z, squares.y + damping, products.x} - (centring * sum.y) * sum,
                              Vec3{products.y, products.x, squares.z + damping} - (centring * sum.z) * sum}};
        return matrix.reciprocal().at(right);
    }
};

/// The errors of the spots' indices on one axis, each towards its whole number.
struct Pull {
    Vec3 of_spots;  ///< Σ error · spot
    double errors = 0;
};

/// Of the spots whose index, vector · spot + phase, is that near a whole number.
std::pair<Moments, Pull> sum_near_planes(Vec3 vector, double phase, Spots spots, double tolerance);
/// Likewise, for all three axes.
std::pair<Moments, std::array<Pull, 3>> sum_near_points(const Basis& basis, Spots spots, double tolerance);

/// Which of these, no more than are searched, are that near the planes; and the sum of all their distances from them.
std::pair<std::bitset<most_searched_spots>, double> find_on_planes(Vec3 vector, double phase, Spots spots,
                                                                   double tolerance);

/// That sum for each of `count` vectors, which are `step` apart.
std::vector<double> scan_planes(Vec3 first, Vec3 step, size_t count, Spots spots);

}  // namespace beambroker::indexing
