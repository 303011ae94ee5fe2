#include "input/scan_json.hpp"

#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

const json* find_key(const json& fields, const char* key) {
    const auto attributes = fields.find("ndattr");
    for (const json* object : {&fields, attributes == fields.end() ? &fields : &*attributes}) {
        if (const auto found = object->find(key); found != object->end() && !found->is_null()) return &*found;
    }
    return nullptr;
}

/// EPICS gives some numbers as text.
std::optional<double> number_in(const json& value) {
    if (value.is_string()) return parse_number(value.get_ref<const std::string&>());
    return value.is_number() ? std::optional{value.get<double>()} : std::nullopt;
}

}  // namespace

ScanPlanPtr parse_scan_plan(std::string_view text) {
    return read_scan_plan(parse_json(text));
}

json to_json(const ScanPlan& plan) {
    json steps = json::array();
    for (const ScanStep& step : plan.steps()) {
        json fields{{"role", name_of(step.role)}, {"frames", step.frames}};
        for (const double angle : step.angles_deg) {
            fields["angles_deg"].push_back(std::isfinite(angle) ? json(angle) : json{});
        }
        if (step.angles_deg.empty() && step.start_deg) {
            fields.update({{"start_deg", *step.start_deg}, {"increment_deg", step.increment_deg}});
        }
        steps.push_back(std::move(fields));
    }
    return {{"steps", std::move(steps)}};
}

void take_scan_keys(const json& fields, Frame& frame) {
    if (const json* angle = find_key(fields, "rotation_angle")) {
        frame.angle_deg = number_in(*angle);
        if (!frame.angle_deg) {
            frame.remark = fmt::format("its rotation_angle, {}, is not a number", printable(angle->dump()));
        }
    }
    if (const json* key = find_key(fields, "image_key")) {
        const double number = number_in(*key).value_or(-1);
        const bool known = number >= 0 && number <= 3 && number == std::floor(number);
        frame.role = known ? static_cast<FrameRole>(static_cast<uint8_t>(number)) : FrameRole::invalid;
        if (!known) {
            frame.remark = fmt::format("its image_key, {}, is none of 0 to 3, and is taken as 3 (invalid)",
                                       printable(key->dump()));
        }
    }
}

void put_scan_keys(std::optional<FrameRole> role, std::optional<double> angle_deg, json& fields) {
    if (role) fields["image_key"] = static_cast<int>(*role);
    if (angle_deg) fields["rotation_angle"] = *angle_deg;
}

}  // namespace beambroker
