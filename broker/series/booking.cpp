#include "broker/series/booking.hpp"

#include <fmt/core.h>

namespace beambroker {

void Preparation::apply(SeriesHeader& header) const {
    if (!name.empty()) header.name = name;
    if (!sample_name.empty()) header.sample_name = sample_name;
    if (!sample_description.empty()) header.sample_description = sample_description;
    if (sample_temperature_K) header.sample_temperature_K = sample_temperature_K;
    if (goniometer) header.goniometer = *goniometer;
    if (!metadata_json.empty()) header.metadata_json = metadata_json;
    if (!frames) return;
    if (!header.frame_count) header.frame_count = frames;
    if (header.frame_count == frames) return;
    header.warnings.push_back(
        fmt::format("{} frames were prepared for, but the detector announces {}", *frames, *header.frame_count));
}

}  // namespace beambroker
