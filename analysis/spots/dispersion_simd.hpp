#pragma once

#include <span>
#include <vector>

#include "analysis/spots/dispersion.hpp"

namespace beambroker {

/// The windows round the pixels of one row, which move down the image on the CPU.
class WindowRow {
public:
    /// A pixel that may be strong.
    struct Candidate {
        uint32_t x;
        WindowSums window;
    };

    WindowRow(uint32_t width, int window_px);

    /// For a new frame.
    void forget() { next_row_ = -1; }
    /// At least all strong pixels of that row, in order. It is quickest for the row after the last.
    std::span<const Candidate> screen(const Dispersion& test, int y);

private:
    void slide(const Dispersion& test, int entering, int leaving);

    int half_;
    int next_row_ = -1;
    std::vector<uint32_t> packed_;  // each column's sums over the window's rows, between margins of zeros
    std::vector<uint32_t> squares_;
    std::vector<uint8_t> blank_row_;  // stands for those above and below the image
    std::vector<Candidate> candidates_;
};

}  // namespace beambroker
