#pragma once

#include "analysis/azint/sums.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// The adaptive test, for both engines. Most pixels are below the threshold of every ring, and need no look at theirs.
class RingTest {
public:
    BB_HOST_DEVICE RingTest(const PixelRange& range, const RingThresholds& thresholds)
        : range_{range}, of_cell_{thresholds.of_cell}, lowest_{~*thresholds.lowest_inverted} {}

    /// Thresholds are not negative, so a value above one has bits that are above it too.
    template <class Bits>
    BB_HOST_DEVICE bool may_be_strong(Bits bits) const {
        return bits > lowest_ && range_.contains(bits);
    }

    template <class Bits>
    BB_HOST_DEVICE bool is_strong(Bits bits, uint16_t cell) const {
        return cell != azint::no_cell && range_.value(bits) > of_cell_[cell];
    }

private:
    PixelRange range_;
    const uint32_t* of_cell_;
    uint32_t lowest_;
};

}  // namespace beambroker
