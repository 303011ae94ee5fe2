#pragma once

#include <optional>
#include <vector>

#include "core/series.hpp"

namespace beambroker::http {

/// How a detector's panels are laid out in a picture: as they are seen along the beam, or else as they lie in the
/// array.
class Assembly {
public:
    /// A position in the array becomes origin + x · per_column + y · per_row, counted from the window's corner.
    struct Piece {
        PixelWindow window;
        PixelPosition origin;
        PixelPosition per_column{1, 0};
        PixelPosition per_row{0, 1};

        PixelPosition in_picture(double x_px, double y_px) const;
        PixelPosition in_array(double x, double y) const;
    };

    explicit Assembly(const SeriesHeader& header);

    /// One for each panel, or none if the detector is plain.
    const std::vector<Piece>& pieces() const { return pieces_; }
    bool is_the_array() const { return is_the_array_; }
    uint32_t width() const { return width_; }
    uint32_t height() const { return height_; }

    /// For each pixel of the picture, the index of the one that it shows, or `nothing`.
    std::vector<uint32_t> sources(uint32_t array_width) const;
    static constexpr uint32_t nothing = UINT32_MAX;

private:
    std::vector<Piece> pieces_;
    bool is_the_array_ = true;
    uint32_t width_;
    uint32_t height_;
};

}  // namespace beambroker::http
