#pragma once

#include "analysis/pixels/pixels.hpp"

namespace beambroker {

/// Does what `tally.add` does, for the pixels from `first` up to `end`.
void tally_pixels(const Image& image, uint32_t first, uint32_t end, PixelTally& tally);

}  // namespace beambroker
