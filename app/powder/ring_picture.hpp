#pragma once

#include "analysis/powder/calibration.hpp"

namespace beambroker::powder {

/// A PNG file of the pattern in greys, with the calibration's rings in red dashes and its centre as a cross.
std::string ring_picture(const Pattern& pattern, const Calibration& calibration);

}  // namespace beambroker::powder
