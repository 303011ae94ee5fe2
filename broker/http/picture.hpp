#pragma once

#include <string>
#include <vector>

#include "core/series.hpp"

namespace beambroker::http {

/// Part of an image, in pixels.
struct Window {
    uint32_t x = 0;
    uint32_t y = 0;
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t binning = 1;

    uint32_t columns() const { return (width + binning - 1) / binning; }
    uint32_t rows() const { return (height + binning - 1) / binning; }
};

struct Cells {
    static constexpr uint8_t masked = 1;  ///< outside the gaps
    static constexpr uint8_t saturated = 2;

    uint32_t columns = 0;
    uint32_t rows = 0;
    std::vector<float> values;  ///< the greatest valid pixel of each, or NaN
    std::vector<uint8_t> flags;
};

/// A decoded frame, in photons if it came as raw words.
class Picture {
public:
    /// Throws if it cannot be decoded.
    Picture(const SeriesHeader& header, const EncodedImage& image, const std::string& user_data_json);

    /// The window lies within the header's Assembly.
    Cells cells(const Window& window) const;
    /// All pixels, as they are in the array.
    std::string tiff() const;

private:
    template <class Bits, class Source>
    void add_row(const Source& source_of, const Window& window, float* values, uint8_t* flags) const;

    uint32_t width_;
    uint32_t height_;
    PixelType type_;
    PixelRange range_;
    SharedArray<uint32_t> mask_;
    Bytes pixels_;
    uint32_t assembled_width_;
    std::vector<uint32_t> sources_;  // as the Assembly gives them; empty if it is the array
};

/// From white at `least` to black at `greatest`; by default these leave out 0.1% of the valid cells at either end.
std::string png_of(const Cells& cells, std::optional<double> least, std::optional<double> greatest);

}  // namespace beambroker::http
