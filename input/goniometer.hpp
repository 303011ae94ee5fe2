#pragma once

#include <string>
#include <vector>

#include "core/series.hpp"

/// Detectors report the angles of goniometer axes, but not their directions or how they are stacked.
namespace beambroker {

/// An axis at angle 0, with the direction that an axis of this name most often has.
GoniometerAxis usual_axis(const std::string& name);

/// Stacks the axes as usual: omega on the floor, phi at the sample. Warns where the guess could matter.
void mount_as_usual(std::vector<GoniometerAxis>& axes, std::vector<std::string>& warnings);

/// Throws if there are too many axes, or if the new one's name would clash with another's in the file.
void add_axis(std::vector<GoniometerAxis>& axes, GoniometerAxis axis);

}  // namespace beambroker
