#pragma once

#include "broker/sources/number_array.hpp"

namespace beambroker {

bool is_edf(ByteSpan file);

/// The one image in a file of the ESRF Data Format.
NumberArray read_edf(ByteSpan file);

}  // namespace beambroker
