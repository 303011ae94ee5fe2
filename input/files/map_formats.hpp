#pragma once

#include "input/number_array.hpp"

/// The formats that hold only a mask or another map of pixels, and never a series.
namespace beambroker {

bool is_npy(ByteSpan file);

/// The image in a NumPy file of version 1, 2 or 3.
NumberArray read_npy(ByteSpan file);

bool is_png(ByteSpan file);

/// Greys as they are stored, with no gamma applied, and colours as their brightness. Throws if its colours or its
/// transparency leave open which pixels are 0.
NumberArray read_png(ByteSpan file);

bool is_fit2d_mask(ByteSpan file);

/// 1 for each masked pixel of a Fit2D `.msk` file, with its rows in the order stored.
NumberArray read_fit2d_mask(ByteSpan file);

}  // namespace beambroker
