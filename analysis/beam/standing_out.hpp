#pragma once

#include <cstdint>

#include "analysis/beam/sums.hpp"
#include "analysis/stage.hpp"

/// What one frame adds to one pixel's sums, on either kind of processor.
namespace beambroker::beam {

/// A pixel's neighbours are the edge of the square that reaches this far from it. A spot or a cluster of hot pixels
/// fits inside, while a powder ring crosses the edge twice: so it is the second highest neighbour that counts.
constexpr int neighbour_reach = 3;

/// The most that a pixel may read without standing out from a neighbour with this value.
BB_HOST_DEVICE inline int64_t ceiling_over(int64_t neighbour) {
    return 2 * (neighbour > 0 ? neighbour : 0) + 5;
}

template <class Bits>
BB_HOST_DEVICE PixelSums contribution(const Image& image, int x, int y) {
    const PixelRange& range = image.range;
    const auto width = static_cast<int>(image.width);
    const auto height = static_cast<int>(image.height);
    const Bits* pixels = image.as<const Bits>();

    const Bits own = pixels[static_cast<size_t>(y) * image.width + x];
    const int64_t value = range.value(own);
    if (!range.contains(own)) return {0, 0, value > range.high && value != range.blank ? 1U : 0U};
    if (value <= ceiling_over(0)) return {value, 1, 0};

    constexpr int64_t none = INT64_MIN;
    int64_t highest = none;
    int64_t second = none;
    for (int dy = -neighbour_reach; dy <= neighbour_reach; ++dy) {
        if (y + dy < 0 || y + dy >= height) continue;
        const int step = dy == -neighbour_reach || dy == neighbour_reach ? 1 : 2 * neighbour_reach;
        for (int dx = -neighbour_reach; dx <= neighbour_reach; dx += step) {
            if (x + dx < 0 || x + dx >= width) continue;
            const Bits bits = pixels[static_cast<size_t>(y + dy) * image.width + (x + dx)];
            if (!range.contains(bits)) continue;
            const int64_t neighbour = range.value(bits);
            const int64_t lesser = neighbour < highest ? neighbour : highest;
            if (lesser > second) second = lesser;
            if (neighbour > highest) highest = neighbour;
            if (second != none && value <= ceiling_over(second)) return {value, 1, 0};
        }
    }
    if (second == none) return {value, 1, 0};
    return {second, 1, 1};
}

}  // namespace beambroker::beam
