#include "config/load.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "config/schema.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

/// JSON as people write it, with comments. A key given twice is refused, since one of the two would be lost.
json parse_typed_json(const std::string& text) {
    if (trim(text).empty()) fail("the file is empty; write {{}} for the defaults");
    constexpr int deepest = 32;
    std::vector<std::set<std::string>> keys;
    const auto watch = [&](int depth, json::parse_event_t event, const json& parsed) {
        if (depth > deepest) fail("values are nested more than {} deep", deepest);
        if (event == json::parse_event_t::object_start) keys.emplace_back();
        if (event == json::parse_event_t::object_end) keys.pop_back();
        if (event == json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
            fail("the key {} appears twice in one object", parsed.dump());
        }
        return true;
    };
    try {
        return json::parse(text, watch, true, true);
    } catch (const json::exception& error) {
        const std::string_view message = error.what();
        fail("not valid JSON: {}", printable(message.substr(message.find("] ") + 2), 300));
    }
}

json parse_assignment(const std::string& assignment) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) fail("expected KEY=VALUE, such as writer.directory=/data");
    const std::string text = assignment.substr(equals + 1);
    json value = json::parse(text, nullptr, false);
    if (value.is_discarded()) {
        const bool meant_as_json = text.starts_with('[') || text.starts_with('{') || text.starts_with('"');
        if (meant_as_json) fail("the value is not valid JSON; quote it, so that the shell keeps its double quotes");
        value = text;
    }
    for (std::string_view path = trim(std::string_view{assignment}.substr(0, equals));;) {
        const size_t dot = path.rfind('.');
        json parent = json::object();
        parent[std::string{path.substr(dot + 1)}] = std::move(value);
        value = std::move(parent);
        if (dot == std::string_view::npos) return value;
        path = path.substr(0, dot);
    }
}

/// JSON Schema counts 4.0 and 1e3 as whole numbers; the validator does not.
void make_whole_numbers_integers(json& value) {
    if (value.is_structured()) {
        for (json& child : value) make_whole_numbers_integers(child);
    } else if (value.is_number_float()) {
        const auto number = value.get<double>();
        if (std::abs(number) < 1e15 && number == std::floor(number)) value = static_cast<int64_t>(number);
    }
}

void merge(json& settings, const json& changes) {
    for (const auto& [key, value] : changes.items()) {
        if (value.is_object()) {
            merge(settings[key], value);
        } else {
            settings[key] = value;
        }
    }
}

void add_layer(json& settings, json layer) {
    make_whole_numbers_integers(layer);
    check_against_schema(layer);
    layer.erase("$schema");
    merge(settings, layer);
}

template <class T>
void read(const json& group, const char* key, T& value) {
    group.at(key).get_to(value);
}

template <class T>
void read(const json& group, const char* key, std::optional<T>& value) {
    if (!group.at(key).is_null()) value = group.at(key).get<T>();
}

void check_endpoint(const std::string& key, const std::string& endpoint) {
    const bool has_port = endpoint.starts_with("tcp://") && endpoint.rfind(':') > 6 && !endpoint.ends_with(':');
    if (has_port || (endpoint.starts_with("ipc://") && endpoint.size() > 6)) return;
    fail("{}: \"{}\" is not an endpoint; write tcp://HOST:PORT or ipc://PATH", key, printable(endpoint));
}

void read_sockets(const json& all, Settings& settings) {
    const json& input = all.at("input");
    read(input, "endpoints", settings.input.endpoints);
    read(input, "connections", settings.input.connections);
    read(input, "end_grace_s", settings.input.end_grace_s);
    settings.input.buffer_bytes = input.at("buffer_MB").get<size_t>() * 1'000'000;
    read(all.at("publish"), "results", settings.publish.results);
    read(all.at("publish"), "preview", settings.publish.preview);
    read(all.at("publish"), "preview_rate_Hz", settings.publish.preview_rate_Hz);
    read(all.at("status"), "endpoint", settings.status_endpoint);

    for (const std::string& endpoint : settings.input.endpoints) check_endpoint("input.endpoints", endpoint);
    if (settings.publish.results) check_endpoint("publish.results", *settings.publish.results);
    if (settings.publish.preview) check_endpoint("publish.preview", *settings.publish.preview);
    check_endpoint("status.endpoint", settings.status_endpoint);
}

GeometrySettings read_geometry(const json& group) {
    GeometrySettings geometry;
    if (const json& file = group.at("poni_file"); !file.is_null()) {
        geometry.poni = with_context("geometry.poni_file", [&] { return read_poni(file.get<std::string>()); });
    }
    read(group, "distance_mm", geometry.distance_mm);
    read(group, "wavelength_A", geometry.wavelength_A);
    read(group, "pixel_size_mm", geometry.pixel_size_mm);
    if (const json& center = group.at("beam_center_px"); !center.is_null()) {
        geometry.beam_center_px = PixelPosition{center[0].get<double>(), center[1].get<double>()};
    }
    if (const json& axis = group.at("rotation_axis"); !axis.is_null()) {
        const Vec3 direction{axis[0].get<double>(), axis[1].get<double>(), axis[2].get<double>()};
        if (!(length(direction) > 0)) fail("geometry.rotation_axis: [0, 0, 0] is not a direction");
        geometry.rotation_axis = unit(direction);
    }
    return geometry;
}

AzintSettings read_azint(const json& group) {
    AzintSettings azint;
    read(group, "enabled", azint.enabled);
    read(group, "bins", azint.bins);
    read(group, "q_min_inv_A", azint.q_min_inv_A);
    read(group, "q_max_inv_A", azint.q_max_inv_A);
    read(group, "polarization_factor", azint.polarization_factor);
    read(group, "solid_angle", azint.solid_angle);
    if (azint.q_min_inv_A && azint.q_max_inv_A && *azint.q_min_inv_A >= *azint.q_max_inv_A) {
        fail("analysis.azint.q_min_inv_A ({}) must be below q_max_inv_A ({})", *azint.q_min_inv_A, *azint.q_max_inv_A);
    }
    return azint;
}

SpotSettings read_spots(const json& group) {
    SpotSettings spots;
    read(group, "enabled", spots.enabled);
    read(group, "min_pixels", spots.min_pixels);
    read(group, "max_pixels", spots.max_pixels);
    read(group, "window_px", spots.window_px);
    read(group, "sigma_background", spots.sigma_background);
    read(group, "sigma_strong", spots.sigma_strong);
    read(group, "count_threshold", spots.count_threshold);
    read(group, "gain", spots.gain);
    read(group, "max_strong_pixels", spots.max_strong_pixels);
    if (spots.min_pixels > spots.max_pixels) {
        fail("analysis.spots.min_pixels ({}) must not exceed max_pixels ({})", spots.min_pixels, spots.max_pixels);
    }
    return spots;
}

PixelLimits read_limits(const json& group) {
    PixelLimits limits;
    read(group, "saturation_value", limits.saturation);
    read(group, "underload_value", limits.underload);
    if (limits.saturation && limits.underload && *limits.underload > *limits.saturation) {
        fail("detector.underload_value ({}) must not exceed saturation_value ({})", *limits.underload,
             *limits.saturation);
    }
    return limits;
}

DeviceChoice read_device(const json& name) {
    if (name == "gpu") return DeviceChoice::gpu;
    return name == "cpu" ? DeviceChoice::cpu : DeviceChoice::automatic;
}

Settings from_json(const json& all) {
    Settings settings;
    settings.json = all.dump(2, ' ', false, json::error_handler_t::replace);
    read_sockets(all, settings);
    settings.compute.device = read_device(all.at("compute").at("device"));
    read(all.at("compute"), "workers", settings.compute.workers);
    read(all.at("writer"), "enabled", settings.writer.enabled);
    read(all.at("writer"), "directory", settings.writer.directory);
    read(all.at("writer"), "frames_per_file", settings.writer.frames_per_file);
    read(all.at("writer"), "lanes", settings.writer.lanes);
    read(all.at("log"), "level", settings.log_level);
    read(all.at("shutdown"), "analysis_limit_s", settings.shutdown_analysis_limit_s);
    read(all.at("site"), "instrument", settings.instrument_name);
    read(all.at("site"), "source", settings.source_name);
    settings.pixel_limits = read_limits(all.at("detector"));
    settings.geometry = read_geometry(all.at("geometry"));
    settings.analysis = {read_azint(all.at("analysis").at("azint")), read_spots(all.at("analysis").at("spots"))};
    return settings;
}

}  // namespace

std::string assignment(const std::string& key, const std::string& text) {
    if (text != valid_utf8(text)) fail("{}: \"{}\" is not valid UTF-8", key, printable(text));
    return key + '=' + json(text).dump();
}

SettingsPtr load_settings(const SettingsSources& sources) {
    json all = json::object();
    add_layer(all, default_settings());
    for (const std::string& own_default : sources.defaults) add_layer(all, parse_assignment(own_default));
    for (const std::string& file : sources.files) {
        const std::string text = read_text_file(file);
        with_context(file, [&] { add_layer(all, parse_typed_json(text)); });
    }
    for (const std::string& assignment : sources.assignments) {
        with_context("--set " + printable(assignment), [&] { add_layer(all, parse_assignment(assignment)); });
    }
    return std::make_shared<const Settings>(from_json(all));
}

}  // namespace beambroker
