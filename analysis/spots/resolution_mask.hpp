#pragma once

#include <vector>

#include "analysis/stage.hpp"
#include "core/lazy.hpp"

namespace beambroker {

/// A bit for each pixel: whether its centre lies within the resolution limits.
class ResolutionMask {
public:
    struct Key {
        uint32_t width;
        uint32_t height;
        Geometry geometry;
        std::optional<double> d_min_A;
        std::optional<double> d_max_A;

        bool operator==(const Key&) const = default;
    };

    explicit ResolutionMask(const Key& key) : key_{key} {}

    const Key& key() const { return key_; }
    const std::vector<uint32_t>& on_host() const;
    const uint32_t* on_device(const gpu::Stream& stream) const;

    /// Null `words` admit every pixel.
    BB_HOST_DEVICE static bool admits(const uint32_t* words, uint32_t pixel) {
        return words == nullptr || (words[pixel / 32] >> (pixel % 32) & 1) != 0;
    }

private:
    struct DeviceBits;

    Key key_;
    Lazy<std::vector<uint32_t>> words_;
    gpu::PerDevice<DeviceBits> device_;
};

}  // namespace beambroker
