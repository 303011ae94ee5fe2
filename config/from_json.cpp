#include "config/from_json.hpp"

#include <filesystem>

#include "config/json_values.hpp"
#include "config/load.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

void check_endpoint(const std::string& key, const std::string& endpoint) {
    const bool has_port = endpoint.starts_with("tcp://") && endpoint.rfind(':') > 6 && !endpoint.ends_with(':');
    if (has_port || (endpoint.starts_with("ipc://") && endpoint.size() > 6)) return;
    fail("{}: \"{}\" is not an endpoint; write tcp://HOST:PORT or ipc://PATH", key, printable(endpoint));
}

void tidy_url(const char* key, std::string& url) {
    constexpr std::string_view scheme = "http://";
    const std::string given = url;
    if (url.ends_with('/')) url.pop_back();
    const bool has_host = url.starts_with(scheme) && url.size() > scheme.size() && url[scheme.size()] != ':';
    const size_t colon = url.ends_with(']') ? 0 : url.rfind(':');
    const double port = colon < scheme.size() ? 80 : parse_number(url.substr(colon + 1)).value_or(0);
    if (has_host && url.find_first_of("/?#@ ", scheme.size()) == std::string::npos && port >= 1 && port <= 65535)
        return;
    fail("{}: \"{}\" is not of the form http://HOST or http://HOST:PORT", key, printable(given));
}

HttpAddress read_address(const std::string& text) {
    const size_t colon = text.rfind(':');
    std::string host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    const std::string port = colon == std::string::npos ? "" : text.substr(colon + 1);
    const double number = port == "*" ? 0 : parse_number(port).value_or(-1);
    if (host.empty() || host.find_first_of(bracketed ? "/ []" : "/ []:") != std::string::npos || number < 0 ||
        number > 65535 || number != std::floor(number)) {
        fail("http.listen: \"{}\" is not of the form HOST:PORT, such as 127.0.0.1:5603", printable(text));
    }
    return {host == "*" ? "0.0.0.0" : host, static_cast<uint16_t>(number)};
}

void read_camera_input(const json& group, InputSettings& input) {
    if (group.at("socket") == "sub") input.socket = InputSocket::sub;
    read(group, "bind", input.bind);
    if (input.connections > 1 && input.bind) fail("input.connections must be 1 with input.bind");
    if (input.connections > 1 && input.socket == InputSocket::sub) {
        fail("input.connections must be 1 with a SUB socket, since each would get every frame");
    }
    const json& first = group.at("first_frame");
    if (first.is_number()) input.first_frame = {FirstFrame::Rule::given, first.get<uint64_t>()};
    if (first == "received") input.first_frame.rule = FirstFrame::Rule::received;
    if (first.is_string() && first != "received" && first != "auto") {
        fail(R"(input.first_frame: must be "auto", "received" or a whole number, not {})", printable(first.dump()));
    }
}

void read_sockets(const json& all, Settings& settings) {
    const json& input = all.at("input");
    read(input, "endpoints", settings.input.endpoints);
    read(input, "connections", settings.input.connections);
    read(input, "end_grace_s", settings.input.end_grace_s);
    settings.input.buffer_bytes = input.at("buffer_MB").get<size_t>() * 1'000'000;
    if (input.at("protocol") == "v1") settings.input.protocol = StreamProtocol::v1;
    if (input.at("protocol") == "v2") settings.input.protocol = StreamProtocol::v2;
    if (input.at("protocol") == "camera") settings.input.protocol = StreamProtocol::camera;
    read_camera_input(input, settings.input);
    read(input, "stalled_after_s", settings.input.stalled_after_s);
    settings.input.max_message_bytes = input.at("max_message_MB").get<size_t>() * 1'000'000;
    read(input, "simplon_url", settings.input.simplon_url);
    read(all.at("publish"), "relay", settings.publish.relay);
    settings.publish.relay_queue_bytes = all.at("publish").at("relay_queue_MB").get<size_t>() * 1'000'000;
    read(all.at("publish"), "results", settings.publish.results);
    read(all.at("publish"), "preview", settings.publish.preview);
    read(all.at("publish"), "preview_rate_Hz", settings.publish.preview_rate_Hz);
    read(all.at("status"), "endpoint", settings.status_endpoint);
    read(all.at("access"), "token_file", settings.token_file);
    read(all.at("http"), "host_names", settings.http.host_names);
    if (const json& listen = all.at("http").at("listen"); !listen.is_null()) {
        settings.http.listen = read_address(listen.get<std::string>());
    }

    for (const std::string& endpoint : settings.input.endpoints) check_endpoint("input.endpoints", endpoint);
    if (settings.publish.results) check_endpoint("publish.results", *settings.publish.results);
    if (settings.publish.preview) check_endpoint("publish.preview", *settings.publish.preview);
    if (settings.publish.relay) check_endpoint("publish.relay", *settings.publish.relay);
    check_endpoint("status.endpoint", settings.status_endpoint);
    if (settings.input.simplon_url) tidy_url("input.simplon_url", *settings.input.simplon_url);
}

std::optional<Vec3> read_vector(const json& value) {
    if (value.is_null()) return std::nullopt;
    return Vec3{value[0].get<double>(), value[1].get<double>(), value[2].get<double>()};
}

std::optional<Vec3> read_direction(const json& group, const char* key) {
    const std::optional<Vec3> direction = read_vector(group.at(key));
    if (direction && !(length(*direction) > 0)) fail("geometry.{}: [0, 0, 0] is not a direction", key);
    return direction ? std::optional{unit(*direction)} : std::nullopt;
}

void read_pose(const json& group, GeometrySettings& geometry) {
    geometry.corner_mm = read_vector(group.at("corner_mm"));
    geometry.fast_axis = read_direction(group, "fast_axis");
    geometry.slow_axis = read_direction(group, "slow_axis");
    if (geometry.fast_axis.has_value() != geometry.slow_axis.has_value()) {
        fail("geometry.fast_axis and slow_axis must be given together");
    }
    if (!geometry.fast_axis) return;
    // Typed directions are rounded, so a small error is mended and a large one refused.
    const double cosine = dot(*geometry.fast_axis, *geometry.slow_axis);
    if (std::abs(cosine) > 2e-3) {
        fail("geometry.fast_axis and slow_axis must be at right angles, not at {:.2f} degrees",
             degrees(std::acos(std::clamp(cosine, -1.0, 1.0))));
    }
    geometry.slow_axis = unit(*geometry.slow_axis - cosine * *geometry.fast_axis);
}

GeometrySettings read_geometry(const json& group, const NamedFiles& files) {
    GeometrySettings geometry;
    if (const json& file = group.at("poni_file"); !file.is_null()) {
        geometry.poni = with_context("geometry.poni_file", [&] { return files.poni(file.get<std::string>()); });
    }
    read_pose(group, geometry);
    read(group, "distance_mm", geometry.distance_mm);
    read(group, "wavelength_A", geometry.wavelength_A);
    if (const json& size = group.at("pixel_size_mm"); !size.is_null()) {
        geometry.pixel_size_mm = {size.front().get<double>(), size.back().get<double>()};
    }
    if (const json& center = group.at("beam_center_px"); !center.is_null()) {
        geometry.beam_center_px = PixelPosition{center[0].get<double>(), center[1].get<double>()};
    }
    geometry.rotation_axis = read_direction(group, "rotation_axis");
    return geometry;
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

ComputeSettings read_compute(const json& group) {
    ComputeSettings compute;
    if (group.at("device") == "gpu") compute.device = DeviceChoice::gpu;
    if (group.at("device") == "cpu") compute.device = DeviceChoice::cpu;
    read(group, "workers", compute.workers);
    read(group, "gpus", compute.gpus);
    if (group.at("pinning") == "numa") compute.pinning = Pinning::numa;
    if (group.at("pinning") == "cores") compute.pinning = Pinning::cores;
    compute.fft_backend = wanted_fft_backend(group.at("fft_backend").get<std::string>());
    read(group, "restart_on_gpu_loss", compute.restart_on_gpu_loss);
    return compute;
}

std::string describe_named_files(const Settings& settings) {
    json files;
    for (const PixelMapPtr& map : maps_in(settings)) {
        files[map->source] = {{"path", std::filesystem::absolute(map->source).string()},
                              {"checksum", checksum_text(*map)}};
    }
    return files.is_null() ? "" : files.dump(2, ' ', false, json::error_handler_t::replace);
}

}  // namespace

Settings from_json(const json& all, const NamedFiles& files) {
    Settings settings;
    settings.json = all.dump(2, ' ', false, json::error_handler_t::replace);
    read_sockets(all, settings);
    settings.compute = read_compute(all.at("compute"));
    read(all.at("writer"), "enabled", settings.writer.enabled);
    read(all.at("writer"), "directory", settings.writer.directory);
    read(all.at("writer"), "frames_per_file", settings.writer.frames_per_file);
    read(all.at("writer"), "lanes", settings.writer.lanes);
    read(all.at("writer"), "flush_interval_s", settings.writer.flush_interval_s);
    settings.writer.low_space_bytes = all.at("writer").at("low_space_GB").get<double>() * 1e9;
    read(all.at("detector"), "channel", settings.channel);
    read(all.at("detector"), "sensor_material", settings.sensor_material);
    read(all.at("detector"), "sensor_thickness_mm", settings.sensor_thickness_mm);
    read(all.at("log"), "level", settings.log_level);
    read(all.at("shutdown"), "analysis_limit_s", settings.shutdown_analysis_limit_s);
    read(all.at("site"), "instrument", settings.instrument_name);
    read(all.at("site"), "source", settings.source_name);
    settings.pixel_limits = read_limits(all.at("detector"));
    settings.geometry = read_geometry(all.at("geometry"), files);
    settings.mask = read_mask(all.at("mask"), files);
    settings.analysis = read_analysis(all.at("analysis"), files);
    settings.named_files_json = describe_named_files(settings);
    return settings;
}

}  // namespace beambroker
