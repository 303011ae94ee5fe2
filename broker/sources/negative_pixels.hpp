#pragma once

#include <vector>

#include "broker/sources/number_array.hpp"
#include "core/series.hpp"

namespace beambroker {

/// A detector that counts photons marks gaps and bad pixels with negative values. In a frame from which a dark was
/// subtracted they are the lower half of the noise. This tells the two apart in a sample of the series' frames, and
/// sets the header's least valid value and mask to suit.
void classify_negative_pixels(const std::vector<NumberArray>& sample, SeriesHeader& header);

/// The same question for a stream, where one frame must answer it. So only clear marks count: stripes, or a PILATUS's
/// bad pixels, in a frame of integers that has no negative noise. Throws if the image cannot be decoded.
bool has_negative_marks(const EncodedImage& image, const SharedArray<uint32_t>& mask = nullptr);

}  // namespace beambroker
