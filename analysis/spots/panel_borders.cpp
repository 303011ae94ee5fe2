#include "analysis/spots/panel_borders.hpp"

namespace beambroker {

const PanelBorders::Lists& PanelBorders::lists() const {
    return lists_.get([&] {
        const size_t words = (size_t{key_.width} * key_.height + 31) / 32;
        Lists lists{key_.limits ? key_.limits->on_host() : std::vector<uint32_t>(words, ~0U)};
        const uint32_t half = key_.half_window_px;
        for (const PixelWindow& window : key_.windows) {
            for (uint32_t y = window.y; y < window.bottom(); ++y) {
                const bool is_inner_row = y >= window.y + half && y + half < window.bottom();
                for (uint32_t x = window.x; x < window.right(); ++x) {
                    if (is_inner_row && x == window.x + half && x + half < window.right()) x = window.right() - half;
                    const uint32_t pixel = y * key_.width + x;
                    if (ResolutionMask::admits(lists.inner_limits.data(), pixel)) lists.pixels.push_back(pixel);
                    lists.inner_limits[pixel / 32] &= ~(1U << pixel % 32);
                }
            }
        }
        return lists;
    });
}

PanelBorders::View PanelBorders::on_host() const {
    return {lists().inner_limits.data(), lists().pixels.data(), static_cast<uint32_t>(lists().pixels.size())};
}

}  // namespace beambroker
