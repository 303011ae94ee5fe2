#pragma once

#include "broker/sources/number_array.hpp"

namespace beambroker {

bool is_fit2d_mask(ByteSpan file);

/// 1 for each masked pixel of a Fit2D `.msk` file, with its rows in the order stored.
NumberArray read_fit2d_mask(ByteSpan file);

}  // namespace beambroker
