#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace beambroker {

/// A number for each pixel, from a file: a mask, a dark image or a flat field.
struct PixelMap {
    std::string source;  ///< as the settings name it
    uint32_t width = 0;
    uint32_t height = 0;
    std::vector<float> values;  ///< [y, x]
};

using PixelMapPtr = std::shared_ptr<const PixelMap>;

}  // namespace beambroker
