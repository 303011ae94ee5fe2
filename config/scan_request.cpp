#include "config/scan_request.hpp"

#include <limits>

#include <nlohmann/json.hpp>

#include "config/request_fields.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

/// Scripts that work a count out often make it a float.
std::optional<uint64_t> read_count(const Fields& fields, const char* key) {
    if (const json* given = fields.find(key); given != nullptr && given->is_number_float()) {
        const auto count = given->get<double>();
        if (count >= 0 && count <= max_frames_per_series && count == std::floor(count)) {
            return static_cast<uint64_t>(count);
        }
    }
    return fields.whole(key, 0, max_frames_per_series);
}

std::vector<double> read_angles(const Fields& fields) {
    const json* given = fields.find("angles_deg");
    if (given == nullptr) return {};
    if (!given->is_array() || given->empty()) fields.refuse("angles_deg", "a list of numbers");
    std::vector<double> angles;
    for (const json& angle : *given) {
        if (!angle.is_null() && !(angle.is_number() && std::abs(angle.get<double>()) <= greatest_angle_deg)) {
            fields.refuse("angles_deg", "a list of numbers");
        }
        angles.push_back(angle.is_null() ? std::numeric_limits<double>::quiet_NaN() : angle.get<double>());
    }
    return angles;
}

ScanStep read_step(const Fields& fields, FrameRole role, const char* count_key) {
    ScanStep step{.role = role, .angles_deg = read_angles(fields)};
    const std::optional<uint64_t> count = read_count(fields, count_key);
    if (!count && step.angles_deg.empty()) fields.refuse(count_key, "given");
    step.frames = count.value_or(step.angles_deg.size());
    step.start_deg = fields.number("start_deg", -greatest_angle_deg, greatest_angle_deg);
    const auto range = fields.number("range_deg", -greatest_angle_deg, greatest_angle_deg);
    const auto increment = fields.number("increment_deg", -greatest_angle_deg, greatest_angle_deg);
    if (range && increment) fail("tomography: give either range_deg or increment_deg");
    if (!step.angles_deg.empty()) {
        if (step.start_deg || range || increment) fail("tomography: angles_deg leaves no room for other angles");
        if (step.frames != step.angles_deg.size()) {
            fail("tomography: {} is {}, but angles_deg has {} values", count_key, step.frames, step.angles_deg.size());
        }
    }
    if (range || increment) {
        step.start_deg = step.start_deg.value_or(0);
        step.increment_deg = range ? *range / static_cast<double>(std::max<uint64_t>(step.frames, 1)) : *increment;
    }
    return step;
}

std::vector<ScanStep> read_short_form(const json& given) {
    const Fields fields{given,
                        "tomography",
                        {"darks", "flats", "projections", "flats_after", "darks_after", "start_deg", "range_deg",
                         "increment_deg", "angles_deg", "steps"}};
    const auto still = [&](FrameRole role, const char* key) {
        return ScanStep{role, read_count(fields, key).value_or(0)};
    };
    ScanStep projections = read_step(fields, FrameRole::projection, "projections");
    if (projections.start_deg && fields.find("range_deg") == nullptr && fields.find("increment_deg") == nullptr) {
        fail("tomography: start_deg needs range_deg or increment_deg");
    }
    return {still(FrameRole::dark, "darks"), still(FrameRole::flat, "flats"), std::move(projections),
            still(FrameRole::flat, "flats_after"), still(FrameRole::dark, "darks_after")};
}

FrameRole read_role(const Fields& step) {
    const std::optional<std::string> name = step.text("role");
    for (const FrameRole role : {FrameRole::projection, FrameRole::flat, FrameRole::dark, FrameRole::invalid}) {
        if (name == name_of(role)) return role;
    }
    step.refuse("role", "projection, flat, dark or invalid");
}

std::vector<ScanStep> read_steps(const json& given) {
    const Fields fields{given, "tomography with steps", {"steps"}};
    const json* list = fields.find("steps");
    if (list == nullptr || !list->is_array()) fields.refuse("steps", "a list");
    std::vector<ScanStep> steps;
    for (const json& item : *list) {
        const Fields step{item,
                          fmt::format("tomography.steps[{}]", steps.size()),
                          {"role", "frames", "start_deg", "range_deg", "increment_deg", "angles_deg"}};
        steps.push_back(read_step(step, read_role(step), "frames"));
    }
    return steps;
}

}  // namespace

ScanPlanPtr read_scan_plan(const json& given) {
    std::vector<ScanStep> steps = given.contains("steps") ? read_steps(given) : read_short_form(given);
    return with_context("tomography", [&] { return std::make_shared<const ScanPlan>(std::move(steps)); });
}

}  // namespace beambroker
