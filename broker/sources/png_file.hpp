#pragma once

#include "broker/sources/number_array.hpp"

namespace beambroker {

bool is_png(ByteSpan file);

/// Greys as they are stored, with no gamma applied, and colours as their brightness. Throws if its colours or its
/// transparency leave open which pixels are 0.
NumberArray read_png(ByteSpan file);

}  // namespace beambroker
