#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/series.hpp"

namespace beambroker {

/// The numbers are NXtomo's image keys.
enum class FrameRole : uint8_t { projection = 0, flat = 1, dark = 2, invalid = 3 };

const char* name_of(FrameRole role);

/// Consecutive frames of one role. Their angles are listed, or evenly spaced, or not known.
struct ScanStep {
    FrameRole role = FrameRole::projection;
    uint64_t frames = 0;
    std::optional<double> start_deg;
    double increment_deg = 0;
    std::vector<double> angles_deg;  ///< empty, or one for each frame; NaN if it is not known

    std::optional<double> angle_deg(uint64_t index) const;
};

/// What each frame of a scan with darks and flats is to be, by its id. Immutable.
class ScanPlan {
public:
    /// Steps without frames are left out. Throws if there are no frames or too many, or if a list of angles has the
    /// wrong length.
    explicit ScanPlan(std::vector<ScanStep> steps);
    /// From a role for each frame, and an angle for each or none.
    static ScanPlan listed(const std::vector<FrameRole>& roles, const std::vector<double>& angles_deg);

    const std::vector<ScanStep>& steps() const { return steps_; }
    uint64_t frames() const { return ends_.back(); }
    uint64_t count(FrameRole role) const;
    /// A frame past the plan's end is invalid, and has no angle.
    FrameRole role(uint64_t id) const;
    std::optional<double> angle_deg(uint64_t id) const;

private:
    size_t step_of(uint64_t id) const;

    std::vector<ScanStep> steps_;
    std::vector<uint64_t> ends_;  // the id after each step's last
};

/// A frame's place in its scan.
struct ScanPoint {
    FrameRole role = FrameRole::projection;
    std::optional<double> angle_deg;  ///< finite
};

/// Role and angle are each the frame's own if it has one, and else the plan's. Failing that, it is a projection, at the
/// angle that the first turning axis of the goniometer has for its id.
ScanPoint scan_point(const SeriesHeader& header, const Frame& frame);

}  // namespace beambroker
