#include "core/scan_plan.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace beambroker {

const char* name_of(FrameRole role) {
    constexpr std::array names{"projection", "flat", "dark", "invalid"};
    return names.at(static_cast<size_t>(role));
}

std::optional<double> ScanStep::angle_deg(uint64_t index) const {
    if (angles_deg.empty() && !start_deg) return std::nullopt;
    const double angle =
        angles_deg.empty() ? *start_deg + increment_deg * static_cast<double>(index) : angles_deg.at(index);
    return std::isfinite(angle) ? std::optional{angle} : std::nullopt;
}

ScanPlan::ScanPlan(std::vector<ScanStep> steps) : steps_{std::move(steps)} {
    std::erase_if(steps_, [](const ScanStep& step) { return step.frames == 0; });
    if (steps_.empty()) fail("the scan has no frames");
    uint64_t end = 0;
    for (const ScanStep& step : steps_) {
        if (step.role > FrameRole::invalid) fail("{} is not an image key", static_cast<int>(step.role));
        if (step.frames > max_frames_per_series - end) fail("a scan has at most {} frames", max_frames_per_series);
        if (!step.angles_deg.empty() && step.angles_deg.size() != step.frames) {
            fail("there are {} angles for {} frames", step.angles_deg.size(), step.frames);
        }
        end += step.frames;
        ends_.push_back(end);
    }
}

ScanPlan ScanPlan::listed(const std::vector<FrameRole>& roles, const std::vector<double>& angles_deg) {
    if (!angles_deg.empty() && angles_deg.size() != roles.size()) {
        fail("there are {} angles for {} frames", angles_deg.size(), roles.size());
    }
    std::vector<ScanStep> steps;
    for (size_t id = 0; id < roles.size(); ++id) {
        if (steps.empty() || steps.back().role != roles[id]) steps.push_back({.role = roles[id]});
        ++steps.back().frames;
        if (!angles_deg.empty()) steps.back().angles_deg.push_back(angles_deg[id]);
    }
    return ScanPlan{std::move(steps)};
}

size_t ScanPlan::step_of(uint64_t id) const {
    return static_cast<size_t>(std::ranges::upper_bound(ends_, id) - ends_.begin());
}

uint64_t ScanPlan::count(FrameRole role) const {
    uint64_t total = 0;
    for (const ScanStep& step : steps_) total += step.role == role ? step.frames : 0;
    return total;
}

FrameRole ScanPlan::role(uint64_t id) const {
    return id < frames() ? steps_[step_of(id)].role : FrameRole::invalid;
}

std::optional<double> ScanPlan::angle_deg(uint64_t id) const {
    if (id >= frames()) return std::nullopt;
    const size_t index = step_of(id);
    return steps_[index].angle_deg(id - (ends_[index] - steps_[index].frames));
}

ScanPoint scan_point(const SeriesHeader& header, const Frame& frame) {
    const ScanPlan* plan = header.scan_plan.get();
    ScanPoint point{frame.role.value_or(plan != nullptr ? plan->role(frame.id) : FrameRole::projection),
                    frame.angle_deg};
    if (!point.angle_deg && plan != nullptr) point.angle_deg = plan->angle_deg(frame.id);
    for (const GoniometerAxis& axis : header.goniometer) {
        if (!point.angle_deg && axis.increment_deg != 0) point.angle_deg = axis.angle_deg(frame.id);
    }
    // An axis may also move only between frames.
    for (const GoniometerAxis& axis : header.goniometer) {
        if (!point.angle_deg && !axis.starts_deg.empty()) point.angle_deg = axis.angle_deg(frame.id);
    }
    if (point.angle_deg && !std::isfinite(*point.angle_deg)) point.angle_deg.reset();
    return point;
}

}  // namespace beambroker
