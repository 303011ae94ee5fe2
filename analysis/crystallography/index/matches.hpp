#pragma once

#include "analysis/crystallography/index/refine.hpp"

/// The spots of a refinement with their lattice points, and the passes over them, in vector code.
namespace beambroker::indexing {

/// Eight spots. All vectors are with the scan's axis at 0.
struct alignas(64) MatchGroup {
    static constexpr size_t size = 8;
    using Values = std::array<double, size>;
    struct Triples {
        Values x, y, z;

        Vec3 at(size_t i) const { return {x[i], y[i], z[i]}; }
        void set(size_t i, Vec3 value) { std::tie(x[i], y[i], z[i]) = std::tuple{value.x, value.y, value.z}; }
    };

    // These are given. Flags are 0 or 1.
    Triples position_m;
    Values cosine, sine;  ///< of the scan's angle
    Values cut;
    Values offered;  ///< if the indices are pinned, whether it has any

    // These are found. For a spot that is not matched, all but the first three are 0.
    Triples indices;
    Values inv_A_per_m;  ///< what a move of the detector across the ray does to the spot
    Values lever;        ///< how far from the Ewald sphere a turn by one radian takes it
    Values trust;
    /// The first two show on the detector: they are across the ray, less what a turn would mend. The last is the ray.
    std::array<Triples, 3> directions;
    std::array<Values, 3> errors;   ///< of the lattice point along each, in 1/Å
    std::array<Triples, 2> across;  ///< the ray, in the laboratory
    Values squared_error_m;
    Values misfit_squared;
};

struct MatchRequest {
    const Experiment& experiment;
    const Basis& basis;
    Vec3 shift_m;
    Mosaic mosaic;
    double tolerance;
    bool thin;
    bool pinned;  ///< the spots keep their indices
};

void match_spots(const MatchRequest& request, std::span<MatchGroup> groups);

/// For a line of the distance from the Ewald sphere against the lever, weighted by trust.
struct ScatterSums {
    double count, levers, lever_squares, sizes, products;
};
ScatterSums sum_scatter(std::span<const MatchGroup> groups, double greatest_squared_error_m);

/// For a step of Gauss and Newton in the three reciprocal axes and the detector's shift, with Cauchy's weights.
struct NormalEquations {
    static constexpr size_t parameters = 12;
    std::array<double, parameters * parameters> matrix;
    std::array<double, parameters> right;
};
NormalEquations sum_normal_equations(std::span<const MatchGroup> groups, double error_m, const Mosaic& mosaic);

/// A spot slides along its ray by no more than this in any index.
constexpr double longest_slide = 0.3;

}  // namespace beambroker::indexing
