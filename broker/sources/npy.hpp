#pragma once

#include "broker/sources/number_array.hpp"

namespace beambroker {

bool is_npy(ByteSpan file);

/// The image in a NumPy file of version 1, 2 or 3.
NumberArray read_npy(ByteSpan file);

}  // namespace beambroker
