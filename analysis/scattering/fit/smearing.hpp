#pragma once

#include <span>

#include "core/curve.hpp"

namespace beambroker::saxs {

/// Blurs a model by each point's Gaussian resolution, from 2.5σ below it to 3σ above. As in sasmodels, the model is
/// worked out at the curve's own points, which are continued at both ends.
class Smearing {
public:
    /// It has at least two points. Throws if the weights would take too much memory.
    explicit Smearing(const Curve& curve);

    /// At which the model is wanted.
    const std::vector<double>& q() const { return q_; }
    std::vector<double> apply(std::span<const double> model) const;

private:
    std::vector<double> q_;
    std::vector<size_t> firsts_;  // of each point, in `q_`
    std::vector<std::vector<double>> weights_;
};

}  // namespace beambroker::saxs
