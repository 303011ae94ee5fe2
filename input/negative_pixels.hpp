#pragma once

#include <optional>
#include <vector>

#include "core/series.hpp"
#include "input/number_array.hpp"

namespace beambroker {

/// A detector that counts photons marks gaps and bad pixels with negative values. In a frame from which a dark was
/// subtracted they are the lower half of the noise. This tells the two apart in a sample of the series' frames, and
/// sets the header's least valid value and mask to suit.
void classify_negative_pixels(const std::vector<NumberArray>& sample, SeriesHeader& header);

/// The same question for a stream, where one frame of integers must answer it. So only clear marks count: long stripes,
/// a value far below the noise, or a PILATUS's bad pixels. Throws if the image cannot be decoded.
NegativeMarks find_negative_marks(const EncodedImage& image, const SharedArray<uint32_t>& mask = nullptr);

/// Finds out whether one connection's sender marks gaps with negative values. Decoding a frame takes too long to do it
/// for each, so only the first is looked at, and again the first of another series or after a pause.
class MarkWatch {
public:
    /// Sets the frame's `negative_marks`.
    void examine(Frame& frame, Clock::time_point now);
    /// For a message that is no frame.
    void reset() { series_.reset(); }

private:
    std::optional<SeriesKey> series_;
    Clock::time_point last_frame_;
    size_t pixels_ = 0;
    std::shared_ptr<const NegativeMarks> found_;
};

}  // namespace beambroker
