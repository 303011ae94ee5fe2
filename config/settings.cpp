#include "config/settings.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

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

}  // namespace

std::optional<HttpAddress> HttpAddress::parse(const std::optional<std::string>& text) {
    if (!text) return std::nullopt;
    const size_t colon = text->rfind(':');
    std::string host = text->substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    const std::string port = colon == std::string::npos ? "" : text->substr(colon + 1);
    const double number = port == "*" ? 0 : parse_number(port).value_or(-1);
    if (host.empty() || host.find_first_of(bracketed ? "/ []" : "/ []:") != std::string::npos || number < 0 ||
        number > 65535 || number != std::floor(number)) {
        fail("http.listen: \"{}\" is not of the form HOST:PORT, such as 127.0.0.1:5603", printable(*text));
    }
    return HttpAddress{host == "*" ? "0.0.0.0" : host, static_cast<uint16_t>(number)};
}

FirstFrame FirstFrame::declared_in(const SettingsGroup& input) {
    const nlohmann::json first =
        input.raw("first_frame", R"({"type": ["integer", "string"], "default": "auto", "minimum": 0})",
                  "A camera's number for frame 0 of a series: a number, `received` for the first that comes, or `auto` "
                  "to allow for lost frames where the numbering shows them.");
    if (first.is_number()) return {Rule::given, first.get<uint64_t>()};
    if (first == "received") return {Rule::received};
    if (first == "auto") return {};
    fail(R"(input.first_frame: must be "auto", "received" or a whole number, not {})", printable(first.dump()));
}

void InputSettings::check() {
    if (connections > 1 && bind) fail("input.connections must be 1 with input.bind");
    if (protocol == StreamProtocol::sls) socket = InputSocket::sub;
    if (connections > 1 && socket == InputSocket::sub) {
        fail("input.connections must be 1 with a SUB socket, since each would get every frame");
    }
    for (const std::string& endpoint : endpoints) check_endpoint("input.endpoints", endpoint);
    if (simplon_url) tidy_url("input.simplon_url", *simplon_url);
}

void PublishSettings::check() const {
    if (results) check_endpoint("publish.results", *results);
    if (preview) check_endpoint("publish.preview", *preview);
    if (relay) check_endpoint("publish.relay", *relay);
}

void DetectorSettings::check() const {
    if (!saturation_value || !underload_value || *underload_value <= *saturation_value) return;
    fail("detector.underload_value ({}) must not exceed saturation_value ({})", *underload_value, *saturation_value);
}

std::optional<GeometrySettings::Pair> GeometrySettings::read_pixel_size() const {
    const nlohmann::json size = raw("pixel_size_mm", R"({
        "type": ["number", "array", "null"], "default": null, "exclusiveMinimum": 0, "maximum": 1000,
        "items": {"type": "number", "exclusiveMinimum": 0, "maximum": 1000}, "minItems": 2, "maxItems": 2})",
                                    "The side of a square pixel, or [x, y].");
    if (size.is_null()) return std::nullopt;
    return Pair{size.front().get<double>(), size.back().get<double>()};
}

void GeometrySettings::check() {
    if (file && poni_file) fail("geometry.file and geometry.poni_file are both set; make one of them null");
    if (poni_file)
        from_file = with_context("geometry.poni_file", [&] { return named_files().geometry(*poni_file, true); });
    if (file) from_file = with_context("geometry.file", [&] { return named_files().geometry(*file, false); });
    const auto normalise = [](const char* key, std::optional<Vec3>& direction) {
        if (direction && !(length(*direction) > 0)) fail("geometry.{}: [0, 0, 0] is not a direction", key);
        if (direction) direction = unit(*direction);
    };
    normalise("fast_axis", fast_axis);
    normalise("slow_axis", slow_axis);
    normalise("rotation_axis", rotation_axis);
    if (!fast_axis && !slow_axis) return;
    if (!fast_axis || !slow_axis) fail("geometry.fast_axis and slow_axis must be given together");
    // Typed directions are rounded, so a small error is mended and a large one refused.
    const double cosine = dot(*fast_axis, *slow_axis);
    if (std::abs(cosine) > 2e-3) {
        fail("geometry.fast_axis and slow_axis must be at right angles, not at {:.2f} degrees",
             degrees(std::acos(std::clamp(cosine, -1.0, 1.0))));
    }
    slow_axis = unit(*slow_axis - cosine * *fast_axis);
}

std::vector<PixelMapPtr> MaskSettings::read_files() const {
    const auto sources = get<std::vector<std::string>>(
        "files", {}, {.max_items = 16},
        "TIFF, HDF5, EDF, .npy, CBF, PNG or Fit2D files in which any value but 0 masks a pixel.");
    std::vector<PixelMapPtr> maps;
    maps.reserve(sources.size());
    for (const std::string& source : sources) maps.push_back(read_map("files", source, true));
    return maps;
}

std::vector<Run> MaskSettings::read_runs() const {
    using Triple = std::array<uint32_t, 3>;
    const auto listed = get<std::vector<Triple>>(
        "runs", {}, {.min = 0, .max = 65534, .max_items = 100'000},
        "Parts of rows, each [y, first x, last x]. The command `apply_proposals` adds to them.");
    std::vector<Run> all;
    for (const auto& [y, first, last] : listed) {
        if (last < first) fail("mask.runs: [{},{},{}] is not [y, first x, last x]", y, first, last);
        all.push_back({y, first, last - first + 1});
    }
    return all;
}

Settings::Settings(const SettingsGroup& root, DeclarationsPtr declared)
    : SettingsGroup{root}, declarations{std::move(declared)} {
    check_endpoint("status.endpoint", status_endpoint);
    if (input.protocol == StreamProtocol::sls && publish.relay)
        fail("publish.relay cannot pass on the protocol sls; other programs can subscribe to its sockets themselves");
    const SettingsGroup of_analysis = group("analysis", "What is worked out for each frame.");
    veto = of_analysis.read<VetoSettings>("veto", "The hit veto, for stills.");
    catch_up_s = of_analysis.get<double>("catch_up_s", 600, {.min = 0, .max = 1e6},
                                         "For how long after a series' last frame those that were skipped are read "
                                         "back and analysed. 0 turns that off.");
    if (declarations) declarations->read_settings(of_analysis, analysis);
}

}  // namespace beambroker
