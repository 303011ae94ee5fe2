#pragma once

#include <algorithm>
#include <cstdint>

#include "core/host_device.hpp"

namespace beambroker::ncs {

/// Where a tile lies along one axis of the frame.
struct Extent {
    uint32_t first;   ///< the first pixel that it gives a result for, which is its own second
    uint32_t kept;    ///< the number of those
    uint32_t length;  ///< of the frame

    /// The frame's pixel at a place in the tile. Beyond the frame, the edge is repeated.
    BB_HOST_DEVICE uint32_t source(uint32_t place) const { return std::clamp(first + place, 1U, length) - 1; }
    BB_HOST_DEVICE bool keeps(uint32_t place) const { return place - 1 < kept; }
};

/// Tiles overlap by their rim of one pixel. The last along each axis is moved back to end at the frame's edge, and
/// wins where it then covers the one before.
struct Tiling {
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t tile_px = 0;

    BB_HOST_DEVICE uint32_t inner() const { return tile_px - 2; }
    BB_HOST_DEVICE uint32_t columns() const { return (width + inner() - 1) / inner(); }
    BB_HOST_DEVICE uint32_t rows() const { return (height + inner() - 1) / inner(); }
    BB_HOST_DEVICE Extent column(uint32_t index) const { return along(width, index); }
    BB_HOST_DEVICE Extent row(uint32_t index) const { return along(height, index); }

    BB_HOST_DEVICE Extent along(uint32_t length, uint32_t index) const {
        const uint32_t last = length - std::min(length, inner());
        const uint32_t first = std::min(index * inner(), last);
        return {first, first == last ? length - last : std::min(inner(), last - first), length};
    }
};

}  // namespace beambroker::ncs
