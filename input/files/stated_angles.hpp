#pragma once

#include <cstdint>
#include <vector>

#include "core/series.hpp"
#include "input/files/input_file.hpp"

/// The goniometer's angles, as files state them frame by frame.
namespace beambroker {

/// Gives `axis` these angles, of which there is at least one. Without `ends_deg`, a frame lasts as long as the step
/// between most frames. Angles that pass through 360 in a single sweep go on counting.
void set_angles(GoniometerAxis& axis, std::vector<double> starts_deg, std::vector<double> ends_deg);

/// How many frames are absent before each file. Frames are absent from a sweep where both the numbers and the angles of
/// its files leave them out, unless that would be most of it.
std::vector<uint64_t> frames_left_out(const std::vector<FileSurvey>& files);

/// The axes of `model`, with the angles of all these files, one after another.
std::vector<GoniometerAxis> join_angles(std::vector<GoniometerAxis> model, const std::vector<FileSurvey>& files);

}  // namespace beambroker
