#include "analysis/preparation.hpp"

#include <fmt/core.h>

#include "core/scan_plan.hpp"

namespace beambroker {

void Preparation::apply(SeriesHeader& header) const {
    if (!name.empty()) header.name = name;
    if (!sample_name.empty()) header.sample_name = sample_name;
    if (!sample_description.empty()) header.sample_description = sample_description;
    if (sample_temperature_K) header.sample_temperature_K = sample_temperature_K;
    if (goniometer) header.goniometer = *goniometer;
    if (scan_plan) header.scan_plan = scan_plan;
    if (adjust_header) adjust_header(header);
    if (!metadata_json.empty()) header.metadata_json = metadata_json;
    if (const ScanPlanPtr& plan = header.scan_plan; plan && !scan_plan && header.frame_count != plan->frames()) {
        header.warnings.push_back(fmt::format("its scan plan has {} frames, but {} are announced", plan->frames(),
                                              header.frame_count.value_or(0)));
    }
    if (!frames) return;
    if (!header.frame_count) header.frame_count = frames;
    if (header.frame_count == frames) return;
    header.warnings.push_back(
        fmt::format("{} frames were prepared for, but the detector announces {}", *frames, *header.frame_count));
}

}  // namespace beambroker
