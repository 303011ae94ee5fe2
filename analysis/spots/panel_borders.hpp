#pragma once

#include "analysis/spots/resolution_mask.hpp"

namespace beambroker {

/// The pixels whose dispersion window would reach beyond their panel. The windows that slide over the array leave them
/// out, and each is judged by itself, with its window cut at the edge.
class PanelBorders {
public:
    struct Key {
        uint32_t width;
        uint32_t height;
        std::vector<PixelWindow> windows;
        uint32_t half_window_px;
        std::shared_ptr<const ResolutionMask> limits;  ///< or null

        bool operator==(const Key&) const = default;
    };

    /// In the memory of one processor.
    struct View {
        const uint32_t* inner_limits = nullptr;  ///< as a ResolutionMask's, and without the borders
        const uint32_t* pixels = nullptr;        ///< those of the borders that are within the limits
        uint32_t count = 0;
    };

    explicit PanelBorders(Key key) : key_{std::move(key)} {}

    const Key& key() const { return key_; }
    View on_host() const;
    View on_device(const gpu::Stream& stream) const;

private:
    struct Lists {
        std::vector<uint32_t> inner_limits;
        std::vector<uint32_t> pixels;
    };
    struct DeviceLists;

    const Lists& lists() const;

    Key key_;
    Lazy<Lists> lists_;
    gpu::PerDevice<DeviceLists> device_;
};

}  // namespace beambroker
