#pragma once

#include <span>
#include <vector>

#include "analysis/stage.hpp"

namespace beambroker {

/// RingTest for the CPU, a row at a time. A row is cut into pieces, each of which crosses few rings, and only pixels
/// above the lowest threshold near those rings need a look at their own.
class RingRows {
public:
    static constexpr uint32_t piece_pixels = 128;

    /// `cell` is that of the thresholds to come.
    RingRows(uint32_t width, uint32_t height, const uint16_t* cell);

    /// Comes before the rows of each frame.
    void use(const RingThresholds& thresholds);
    /// Those of the strong pixels, in order.
    std::span<const uint32_t> strong_columns(const Image& image, uint32_t y);

private:
    static constexpr uint32_t band_cells = 16;

    /// The bands of consecutive cells in which a piece's pixels lie.
    struct Bands {
        uint16_t first;
        uint16_t end;
    };

    RingThresholds thresholds_;
    uint32_t cells_ = 0;
    std::vector<Bands> pieces_;
    std::vector<uint32_t> lowest_in_band_;
    std::vector<uint32_t> lowest_in_piece_;  // of one row
    std::vector<uint32_t> columns_;
};

}  // namespace beambroker
