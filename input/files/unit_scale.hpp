#pragma once

#include <string>

namespace beambroker {

/// The factor to metres, degrees, seconds or electronvolts. Throws if the unit is not known.
double scale_of(const std::string& unit);

}  // namespace beambroker
