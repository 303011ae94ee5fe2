#pragma once

#include <algorithm>

#include "core/pixels.hpp"

namespace beambroker {

/// Sums over pixels. Values are counted from the least valid one, so they are unsigned whatever the pixel type.
struct PixelTally {
    uint64_t sum = 0;
    uint32_t valid = 0;
    uint32_t saturated = 0;
    uint32_t highest = 0;
    uint32_t lowest_inverted = 0;  ///< so that an empty tally is all zeros

    BB_HOST_DEVICE PixelTally operator+(const PixelTally& other) const {
        return {sum + other.sum, valid + other.valid, saturated + other.saturated, std::max(highest, other.highest),
                std::max(lowest_inverted, other.lowest_inverted)};
    }

    template <class Bits>
    BB_HOST_DEVICE void add(Bits bits, const PixelRange& range) {
        const auto above_low = static_cast<Bits>(bits - static_cast<Bits>(range.low));
        const uint32_t if_valid = range.contains(bits) ? ~0U : 0U;
        const bool above_high =
            static_cast<Bits>(bits - static_cast<Bits>(range.least)) > static_cast<Bits>(range.high - range.least);
        const uint32_t up = above_low & if_valid;
        const uint32_t down = ~uint32_t{above_low} & if_valid;
        sum += up;
        valid += if_valid & 1;
        saturated += static_cast<uint32_t>(above_high) & static_cast<uint32_t>(bits != static_cast<Bits>(range.blank));
        highest = up > highest ? up : highest;
        lowest_inverted = down > lowest_inverted ? down : lowest_inverted;
    }
};

/// Whether pixels with the no-data value would pass for valid or saturated ones, unless they are overwritten.
BB_HOST_DEVICE inline bool no_data_needs_blanking(const PixelRange& range) {
    return range.no_data >= range.low && range.no_data != range.blank;
}

}  // namespace beambroker
