#pragma once

#include <cstddef>
#include <vector>

#include "analysis/scmos/ncs.hpp"

/// The noise correction as its formulas state it, in double precision and with nothing of the engines.
namespace beambroker::test::ncs_reference {

using Numbers = std::vector<double>;

/// With zero frequency in the middle.
Numbers mask_of(const ncs::Options& options);

struct Tile {
    Numbers signal;
    Numbers gamma;
    std::vector<bool> invalid;  ///< or empty
};

class Cost {
public:
    explicit Cost(const ncs::Options& options);

    static double likelihood(const Tile& tile, const Numbers& estimate);
    /// By a direct Fourier sum.
    double noise(const Numbers& estimate) const;
    Numbers gradient(const Tile& tile, const Numbers& estimate) const;
    /// By Newton's method, with the whole Hessian. Throws unless it converges.
    Numbers minimum(const Tile& tile) const;

private:
    double alpha_of(const Tile& tile) const;
    Numbers convolved(const Numbers& estimate) const;

    ncs::Options options_;
    size_t side_;
    Numbers mask_;
    Numbers circulant_;  ///< the matrix C of noise = u · C u
};

}  // namespace beambroker::test::ncs_reference
