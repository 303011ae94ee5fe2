#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/settings.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// The rings of ice, as bands of q, in the memory of either processor.
struct IceBands {
    std::span<const double> middles_inv_A;
    double half_width_inv_A = 0;

    BB_HOST_DEVICE bool contain(double q_inv_A) const {
        bool inside = false;
        for (const double middle : middles_inv_A) inside |= fabs(q_inv_A - middle) <= half_width_inv_A;
        return inside;
    }
};

class IceRings {
public:
    explicit IceRings(const IceSettings& settings);

    IceBands bands() const { return {rings_q_, half_width_}; }
    bool contain(double q_inv_A) const { return bands().contain(q_inv_A); }

    /// The largest ratio of a ring's level to that of the bins on either side, and at least 1. A ring counts only
    /// if noise cannot explain its excess. Nothing if no ring can be judged. `q_inv_A` has the bins' middles.
    std::optional<double> score(std::span<const double> q_inv_A, std::span<const RingLevel> levels) const;

private:
    std::vector<double> rings_q_;
    double half_width_;
};

}  // namespace beambroker
