#pragma once

#include <vector>

#include "broker/sources/number_array.hpp"
#include "core/series.hpp"

namespace beambroker {

/// A detector that counts photons marks gaps and bad pixels with negative values. In a frame from which a dark was
/// subtracted they are the lower half of the noise. This tells the two apart in a sample of the series' frames, and
/// sets the header's least valid value and mask to suit. A sample without negative values changes nothing.
void classify_negative_pixels(const std::vector<NumberArray>& sample, SeriesHeader& header);

}  // namespace beambroker
