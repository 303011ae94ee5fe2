#pragma once

#include <limits>

#include "analysis/stage.hpp"

namespace beambroker {

constexpr float not_a_pixel = std::numeric_limits<float>::quiet_NaN();

template <class Bits>
BB_HOST_DEVICE float valid_value(Bits bits, const PixelRange& range) {
    const int64_t value = range.value(bits);
    return range.contains(bits) && value != range.no_data ? static_cast<float>(value) : not_a_pixel;
}

/// A pixel of any type. It is not finite if it is invalid, but the mask may not have been applied.
BB_HOST_DEVICE inline float float_pixel(const Image& image, size_t index) {
    if (is_float(image.type)) return image.as<float>()[index];
    switch (bytes_per_pixel(image.type)) {
        case 1: return valid_value(image.as<uint8_t>()[index], image.range);
        case 2: return valid_value(image.as<uint16_t>()[index], image.range);
        default: return valid_value(image.as<uint32_t>()[index], image.range);
    }
}

}  // namespace beambroker
