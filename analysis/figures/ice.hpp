#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/settings.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// The rings of ice, as bands of q.
class IceRings {
public:
    explicit IceRings(const IceSettings& settings);

    bool contain(double q_inv_A) const;

    /// The largest ratio of a ring's level to that of the bins on either side, and at least 1. A ring counts only
    /// if noise cannot explain its excess. Nothing if no ring can be judged. `q_inv_A` has the bins' middles.
    std::optional<double> score(std::span<const double> q_inv_A, std::span<const RingLevel> levels) const;

private:
    std::vector<double> rings_q_;
    double half_width_;
};

}  // namespace beambroker
