#pragma once

#include <span>
#include <vector>

#include "analysis/spots/dispersion.hpp"

namespace beambroker {

/// A quicker screen than WindowRow's, for rows with few counts and no negative values. Its sums have 16 bits: a value
/// above a cap counts as the cap, and an invalid pixel as 0. Both can only make the dispersion test easier to pass,
/// once a window that may hold a capped value is taken to vary.
class LowCountRow {
public:
    /// The test's constants, all rounded in favour of the pixel.
    struct Screen {
        uint16_t cap;
        uint16_t per_area;    ///< 2^11 over the window's area
        uint16_t background;  ///< the factor on x in the test of the variance
        uint16_t strong;      ///< 32 times that in the square of the test of the pixel
    };

    /// Those of the rows under the window, and their columns' sums between margins of zeros.
    struct Rows {
        const uint16_t* entering;
        const uint16_t* middle;
        const uint16_t* leaving;
        uint16_t* sums;
        uint16_t* squares;
    };

    LowCountRow(uint32_t width, const SpotSettings& settings);

    /// The columns of at least all strong pixels of that row, in order. A frame starts with row 0, and a later
    /// row is quickest after the one before it.
    std::span<const uint32_t> screen(const Image& image, int y);

private:
    uint16_t* row_of_memory(int index);
    std::span<const uint32_t> step_to(const Image& image, int y);

    uint32_t width_;
    int half_;
    Screen screen_;
    size_t pitch_;
    std::vector<uint16_t> memory_;  // the two rows of sums, and then a ring of capped rows
    std::vector<uint32_t> columns_;
    int next_row_ = 0;
};

}  // namespace beambroker
