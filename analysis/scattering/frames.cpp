#include "analysis/scattering/frames.hpp"

#include <nlohmann/json.hpp>

#include "analysis/settings.hpp"
#include "config/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

constexpr double patience_with_a_gap_s = 0.5;
constexpr size_t most_waiting_bytes = 256'000'000;

/// Detectors pass the user data on as they were given it, which is often JSON in a text.
std::optional<double> number_in(const std::string& user_data_json, std::string_view path) try {
    nlohmann::json value = parse_json(user_data_json);
    if (value.is_string()) value = parse_json(value.get<std::string>());
    while (value.is_object() && !path.empty()) {
        const std::string key{value.contains(path) ? path : path.substr(0, path.find('.'))};
        path.remove_prefix(std::min(key.size() + 1, path.size()));
        value = value.value(key, nlohmann::json{});
    }
    if (value.is_string()) return parse_number(value.get<std::string>());
    return value.is_number() ? std::optional{value.get<double>()} : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

std::optional<double> monitor_of(const Exposure& frame, const MonitorLog& commanded) {
    const Settings& settings = frame.settings();
    if (settings.monitor.source == MonitorSource::none) return 1;
    if (settings.monitor.source == MonitorSource::command) return commanded.find(frame.result->frame_id);
    if (settings.monitor.source == MonitorSource::user_data)
        return number_in(frame.user_data_json, settings.monitor.name);
    const std::string column = "roi_" + settings.monitor.name + "_sum";
    if (const auto* of_floats = frame.result->find<double>(column)) return *of_floats;
    const auto* sum = frame.result->find<int64_t>(column);
    return sum != nullptr ? std::optional{static_cast<double>(*sum)} : std::nullopt;
}

bool is_usable(const std::optional<double>& divisor) {
    return divisor > 1e-30 && divisor < 1e30;
}

}  // namespace

const char* explain(FrameStatus status) {
    constexpr std::array texts{"averaged", "it differs from the first",
                               "it has no exposure time; see analysis.saxs.by_exposure",
                               "it has no monitor value above 0; see analysis.saxs.monitor",
                               "the profile's axis, the kind of normalisation or the model changed within the series"};
    return texts.at(static_cast<size_t>(status));
}

std::variant<double, FrameStatus> divisor_of(const Exposure& frame, const MonitorLog& commanded) {
    const Settings& settings = frame.settings();
    const std::optional<double> exposure = settings.by_exposure ? frame.exposure_s : 1;
    const std::optional<double> monitor = monitor_of(frame, commanded);
    if (!is_usable(exposure)) return FrameStatus::no_exposure;
    if (!is_usable(monitor)) return FrameStatus::no_monitor;
    return exposure.value() * monitor.value() * settings.transmission / settings.absolute_scale.value_or(1);
}

std::variant<Profile, FrameStatus> normalise(const Exposure& frame, const Axes& axes, const MonitorLog& commanded) {
    const std::variant<double, FrameStatus> divisor = divisor_of(frame, commanded);
    if (const FrameStatus* status = std::get_if<FrameStatus>(&divisor)) return *status;
    Profile profile{.divisor = std::get<double>(divisor)};
    const auto append = [&](const std::string& prefix) {
        for (const float value : *frame.result->find<std::vector<float>>(prefix + "profile")) {
            profile.intensity.push_back(value / profile.divisor);
        }
        for (const float error : *frame.result->find<std::vector<float>>(prefix + "errors")) {
            profile.variance.push_back(std::pow(error / profile.divisor, 2));
        }
    };
    append("az_int_");
    if (!axes.azimuth_deg.empty()) append("az_int_sectors_");
    return profile;
}

std::string recipe_of(const Plan& plan) {
    const auto& saxs = plan.settings<Settings>();
    constexpr std::array monitors{"", ", the monitor in the user data", ", the monitor from commands", ", the region "};
    const BinSettings& bins = plan.settings<SharedSettings>().azint.binning;
    return fmt::format(
        "at {:.4g} A and {:.4g} mm, {} solid angle, polarisation factor {}{}{}{}, divided by the transmission{}{}{}, "
        "and "
        "multiplied by {:.6g}",
        plan.inputs.geometry.wavelength_A, 1e3 * plan.inputs.geometry.distance_m(),
        bins.solid_angle ? "with" : "without",
        bins.polarization_factor ? fmt::format("{:.4g}", *bins.polarization_factor) : "none",
        bins.dark ? ", a dark" : "", bins.flat ? ", a flat" : "",
        std::array{"", ", pixels split as boxes", ", pixels split by area"}.at(static_cast<size_t>(bins.split)),
        saxs.by_exposure ? ", the exposure" : "", monitors.at(static_cast<size_t>(saxs.monitor.source)),
        saxs.monitor.source == MonitorSource::roi ? saxs.monitor.name : "", saxs.absolute_scale.value_or(1));
}

void FrameOrder::add(Exposure frame) {
    const uint64_t id = frame.result->frame_id;
    expected_.erase(id);
    bytes_ += frame.result->footprint() + frame.user_data_json.size();
    waiting_.emplace(id, std::move(frame));
}

std::optional<Exposure> FrameOrder::take(Clock::time_point now) {
    if (waiting_.empty()) return std::nullopt;
    auto& [id, frame] = *waiting_.begin();
    const double waited_s = seconds_between(frame.finished, now);
    const bool earlier_to_come = !expected_.empty() && *expected_.begin() < id;
    const bool gap = id > next_ && !closed_ && waited_s < patience_with_a_gap_s;
    const bool lacks_value = patient_ && frame.result->outcome == Outcome::analysed &&
                             frame.settings().monitor.source == MonitorSource::command && !commanded_.find(id) &&
                             waited_s < frame.settings().monitor.wait_s;
    if ((earlier_to_come || gap || lacks_value) && bytes_ < most_waiting_bytes) return std::nullopt;
    next_ = std::max(next_, id + 1);
    bytes_ -= frame.result->footprint() + frame.user_data_json.size();
    return std::move(waiting_.extract(waiting_.begin()).mapped());
}

}  // namespace beambroker::saxs
