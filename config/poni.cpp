#include "config/poni.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

#include "config/named_detectors.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// By lower-case key. Older versions of pyFAI append each new fit, so the last value of a key counts.
using PoniFields = std::map<std::string, std::string>;

void read_field(std::string_view line, PoniFields& fields) {
    static const std::vector<std::string> keys{
        "poni_version", "Detector", "Detector_config", "PixelSize1", "PixelSize2",
        "SplineFile",   "Distance", "Poni1",           "Poni2",      "Rot1",
        "Rot2",         "Rot3",     "Wavelength",      "Parallax"};
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) {
        fail(R"("{}" is not like "Key: value"; a remark begins with #)", printable(line));
    }
    const std::string_view typed = trim(line.substr(0, colon));
    const std::string key = lower_case(typed) == "dist" ? "distance" : lower_case(typed);
    if (std::ranges::count(keys, key, lower_case) == 0) {
        fail(R"("{}" is an unknown key (did you mean "{}"?); a remark begins with #)", printable(typed),
             nearest(typed, keys));
    }
    // JSON can have a # of its own, but only before its last brace.
    const std::string_view value = trim(line.substr(colon + 1));
    fields[key] = trim(value.substr(0, value.find('#', value.starts_with('{') ? value.rfind('}') : 0)));
}

/// pyFAI passes over lines that it does not know. Here they are refused: a mistyped wavelength or pixel size would
/// leave the frames' own in force, and nobody would notice.
PoniFields read_fields(std::string_view text) {
    PoniFields fields;
    const std::vector<std::string_view> lines = split_lines(text);
    for (size_t i = 0; i < lines.size(); ++i) {
        const std::string_view line = trim(lines[i]);
        if (line.empty() || line.starts_with('#')) continue;
        with_context(fmt::format("line {}", i + 1), [&] { read_field(line, fields); });
    }
    return fields;
}

std::optional<double> number(const PoniFields& fields, const char* key) {
    const auto field = fields.find(lower_case(key));
    if (field == fields.end() || lower_case(field->second) == "none") return std::nullopt;
    const auto value = parse_number(field->second);
    if (!value) fail("{}: \"{}\" is not a number (such as 0.25 or 1e-10)", key, printable(field->second));
    return value;
}

double required(const PoniFields& fields, const char* key) {
    const auto value = number(fields, key);
    if (!value) fail("there is no \"{}:\" line", key);
    return *value;
}

/// pyFAI records the absolute path that it had then, so a file that has moved is looked for beside the PONI file.
void read_spline(const std::string& named, const Path& directory, Poni& poni) {
    const Path beside = directory / Path{replace_all(named, "\\", "/")}.filename();
    const Path path = name_taken(directory / named) || !name_taken(beside) ? directory / named : beside;
    poni.spline = with_context("its spline", [&] {
        std::error_code error;
        if (!std::filesystem::is_regular_file(path, error)) fail("there is no file {}", printable(path.string(), 400));
        const std::string text = read_text_file(path);
        return with_context(path.string(), [&] { return parse_spline_file(text); });
    });
    poni.pixel1_m = poni.spline->pixel_y_m;
    poni.pixel2_m = poni.spline->pixel_x_m;
    if (poni.orientation != 0 && poni.orientation != 3) fail("a spline is supported only with the orientation 3");
}

/// A value of Detector_config with the case of its letters kept, or null.
nlohmann::json as_typed(const std::string& config_text, std::string_view lower_key) {
    const auto config = nlohmann::json::parse(config_text, nullptr, false);
    for (const auto& [key, value] : config.items()) {
        if (lower_case(key) == lower_key) return value;
    }
    return {};
}

Poni::Sensor sensor_in(const nlohmann::json& sensor) {
    if (sensor.is_null()) return {};
    const nlohmann::json thickness = sensor.is_object() ? sensor.value("thickness", nlohmann::json{}) : sensor;
    const bool is_thickness = thickness.is_null() || (thickness.is_number() && thickness > 0 && thickness <= 0.02);
    if (!sensor.contains("material") || !sensor["material"].is_string() || !is_thickness)
        fail(R"(Detector_config: sensor must be like {{"material": "Si", "thickness": 0.00045}})");
    return {sensor["material"], thickness.is_null() ? std::nullopt : std::optional{thickness.get<double>()}};
}

/// One factor for both axes, or one for each.
std::array<double, 2> binning_of(const nlohmann::json& config) {
    if (!config.contains("binning") || config["binning"].is_null()) return {1, 1};
    const nlohmann::json& stated = config["binning"];
    const auto factor = [&](size_t axis) {
        const nlohmann::json& value = stated.is_array() && stated.size() == 2 ? stated[axis] : stated;
        if (!value.is_number() || value.get<double>() < 1) fail("Detector_config: binning must be like 2 or [2, 2]");
        return std::round(value.get<double>());
    };
    return {factor(0), factor(1)};
}

/// Sets the rows' and the columns' `member` from a pair of sizes, if the key is there.
void read_shape(const nlohmann::json& config, const char* key, uint32_t NamedDetector::Axis::* member,
                NamedDetector& detector) {
    if (!config.contains(key) || config[key].is_null()) return;
    const nlohmann::json& pair = config[key];
    const auto is_size = [](const nlohmann::json& value) {
        return value.is_number() && value >= 1 && value <= max_image_side;
    };
    if (!pair.is_array() || pair.size() != 2 || !is_size(pair[0]) || !is_size(pair[1])) {
        fail("Detector_config: {} must be like [195, 487]", key);
    }
    detector.rows.*member = pair[0].get<uint32_t>();
    detector.columns.*member = pair[1].get<uint32_t>();
}

void read_detector_config(const std::string& text, const Path& directory, Poni& poni) {
    const auto config = nlohmann::json::parse(lower_case(text), nullptr, false);
    if (!config.is_object()) fail("Detector_config is not a JSON object");
    const auto size = [&](const char* key) -> std::optional<double> {
        if (!config.contains(key) || config[key].is_null()) return std::nullopt;
        if (!config[key].is_number()) fail("Detector_config: {} is not a number", key);
        return config[key].get<double>();
    };
    if (const auto pixel1 = size("pixel1")) poni.pixel1_m = pixel1;
    if (const auto pixel2 = size("pixel2")) poni.pixel2_m = pixel2;
    const auto [binning1, binning2] = binning_of(config);
    if (poni.pixel1_m) *poni.pixel1_m *= binning1;
    if (poni.pixel2_m) *poni.pixel2_m *= binning2;
    const double orientation = size("orientation").value_or(3);
    if (orientation < 0 || orientation > 4 || orientation != std::floor(orientation)) {
        fail("Detector_config: orientation must be 1, 2, 3 or 4");
    }
    poni.orientation = static_cast<int>(orientation);
    if (!config.value("splinefile", nlohmann::json{}).is_null()) {
        const nlohmann::json spline = as_typed(text, "splinefile");
        if (!spline.is_string()) fail("Detector_config: splinefile is not a file's name");
        read_spline(spline, directory, poni);
    }
    if (poni.parallax) poni.parallax = sensor_in(as_typed(text, "sensor"));
    // Only a detector whose name fixes its pixels is held to its size.
    if (poni.detector.pixel_m > 0) read_shape(config, "max_shape", &NamedDetector::Axis::pixels, poni.detector);
    if (poni.detector.rows.module > 0) read_shape(config, "module_size", &NamedDetector::Axis::module, poni.detector);
    for (const char* key : {"x_offset_file", "y_offset_file"}) {
        if (config.contains(key) && !config[key].is_null()) poni.detector.layout = PixelLayout::uneven;
    }
    if (config.contains("radius") && poni.detector.layout != PixelLayout::curved) {
        fail("Detector_config: curved detectors are not supported");
    }
    if (config.contains("filename") && !config["filename"].is_null()) {
        fail(
            "Detector_config: pixel positions from a file are not supported; if the pixels lie on a regular grid, "
            "give pixel1 and pixel2 in place of filename");
    }
}

/// Other programs give these in millimetres, micrometres or ångströms, and people copy them over.
void check_lengths(const Poni& poni) {
    if (poni.distance_m <= 0) fail("Distance must be above 0");
    if (poni.distance_m > 50) fail("Distance: {} is not a detector's distance in metres", poni.distance_m);
    for (const auto& pixel_m : {poni.pixel1_m, poni.pixel2_m}) {
        if (pixel_m && *pixel_m <= 0) fail("the pixel size must be above 0");
        if (pixel_m && *pixel_m >= 0.01) fail("{} is not a pixel size in metres", *pixel_m);
    }
    if (poni.wavelength_m && (*poni.wavelength_m <= 0 || *poni.wavelength_m > 1e-6)) {
        fail("Wavelength: {} is not an X-ray wavelength in metres", *poni.wavelength_m);
    }
}

Poni parse_poni(std::string_view text, const Path& directory) {
    const PoniFields fields = read_fields(text);
    if (number(fields, "poni_version").value_or(1) > 3) fail("poni_version: only versions up to 3 are known");
    Poni poni{.distance_m = required(fields, "Distance"),
              .poni1_m = required(fields, "Poni1"),
              .poni2_m = required(fields, "Poni2"),
              .rot1_rad = required(fields, "Rot1"),
              .rot2_rad = required(fields, "Rot2"),
              .rot3_rad = required(fields, "Rot3"),
              .wavelength_m = number(fields, "Wavelength"),
              .pixel1_m = number(fields, "PixelSize1"),
              .pixel2_m = number(fields, "PixelSize2")};
    if (fields.contains("detector")) poni.detector = detector_named(fields.at("detector"));
    if (poni.detector.pixel_m > 0) {
        poni.pixel1_m = poni.pixel1_m.value_or(poni.detector.pixel_m);
        poni.pixel2_m = poni.pixel2_m.value_or(poni.detector.pixel_m);
    }
    const std::string parallax = fields.contains("parallax") ? lower_case(fields.at("parallax")) : "false";
    if (parallax != "true" && parallax != "false" && parallax != "none") fail("Parallax must be True or False");
    if (parallax == "true") poni.parallax.emplace();
    if (fields.contains("detector_config")) read_detector_config(fields.at("detector_config"), directory, poni);
    if (fields.contains("splinefile") && lower_case(fields.at("splinefile")) != "none")
        read_spline(fields.at("splinefile"), directory, poni);
    if (poni.spline) poni.detector = {};
    check_lengths(poni);
    if (fields.contains("detector") && poni.pixel1_m && poni.pixel2_m && !poni.spline) {
        set_binning(poni.detector, fields.at("detector"), *poni.pixel1_m, *poni.pixel2_m);
    }
    return poni;
}

}  // namespace

void Poni::place(Geometry& geometry, uint32_t width, uint32_t height) const {
    const bool rows_reversed = orientation == 1 || orientation == 2;
    const bool columns_reversed = orientation == 1 || orientation == 4;
    const double row_sense = rows_reversed ? -1 : 1;
    const double column_sense = columns_reversed ? -1 : 1;

    // From pyFAI's detector axes (1, 2, beam) through its three rotations into the NeXus frame, in which the stored
    // image of an unrotated detector is upright whichever way pyFAI counts its rows and columns.
    const auto to_nexus = [&](Vec3 along) {
        along = rotate(along, {1, 0, 0}, -rot1_rad);
        along = rotate(along, {0, 1, 0}, -rot2_rad);
        along = rotate(along, {0, 0, 1}, rot3_rad);
        return Vec3{-column_sense * along.y, -row_sense * along.x, along.z};
    };
    geometry.corner_m = to_nexus({(rows_reversed ? height * geometry.pixel_y_m : 0) - poni1_m,
                                  (columns_reversed ? width * geometry.pixel_x_m : 0) - poni2_m, distance_m});
    geometry.unplaced_swing_deg = 0;
    geometry.slow = to_nexus({row_sense, 0, 0});
    geometry.fast = to_nexus({0, column_sense, 0});
}

Poni read_poni(const std::string& path) {
    const std::string text = read_text_file(path);
    return with_context(path, [&] { return parse_poni(text, Path{path}.parent_path()); });
}

}  // namespace beambroker
