#include <fmt/core.h>

#include "core/squared_panel.hpp"
#include "core/text.hpp"
#include "writer/master_parts.hpp"

namespace beambroker {
namespace {

void write_translation(const h5::Node& axis, Vec3 offset_m, Vec3 otherwise, const std::string& depends_on) {
    describe_axis(axis, "translation", "m", length(offset_m) > 0 ? unit(offset_m) : otherwise, depends_on);
}

/// `offset_m` is from the end of the detector's chain to its first pixel's outer corner.
h5::Node write_module(const h5::Node& detector, const std::string& name, const PixelWindow& window, Vec3 offset_m,
                      const Geometry& alone) {
    const std::string module_offset = fmt::format("{}/{}/module_offset", detector_path, name);
    const auto pair = [](uint32_t slow, uint32_t fast) {
        return std::vector{static_cast<int32_t>(slow), static_cast<int32_t>(fast)};
    };
    h5::Node module = detector.group(name, "NXdetector_module");
    module.array("data_origin", pair(window.y, window.x));
    module.array("data_size", pair(window.height, window.width));
    write_translation(module.scalar("module_offset", length(offset_m)), offset_m, {1, 0, 0},
                      std::string{detector_path} + "/transformations/translation");
    describe_axis(module.scalar("fast_pixel_direction", alone.pixel_x_m), "translation", "m", alone.fast,
                  module_offset);
    describe_axis(module.scalar("slow_pixel_direction", alone.pixel_y_m), "translation", "m", alone.slow,
                  module_offset);
    return module;
}

void write_skewed(const h5::Node& module, const Panel& panel, Vec3 corner_m) {
    const auto write = [&](const char* name, Vec3 vector) {
        module.array(name, std::vector{vector.x, vector.y, vector.z}).attribute("units", "m");
    };
    write("skewed_origin", corner_m + panel.origin_m);
    write("skewed_fast", panel.fast_m);
    write("skewed_slow", panel.slow_m);
}

void write_spline(const h5::Node& group, const Spline& spline) {
    group.array("knots_x", spline.knots_x);
    group.array("knots_y", spline.knots_y);
    group.array("coefficients", spline.coefficients);
}

}  // namespace

void describe_axis(const h5::Node& axis, const char* kind, const char* unit, Vec3 direction,
                   const std::string& depends_on) {
    axis.attribute("transformation_type", kind)
        .attribute("units", unit)
        .attribute("vector", std::vector{direction.x, direction.y, direction.z})
        .attribute("offset", std::vector{0.0, 0.0, 0.0})
        .attribute("offset_units", "m")
        .attribute("depends_on", depends_on);
}

void write_geometry(const h5::Node& detector, const h5::Node& specific, const SeriesHeader& header) {
    const Geometry& geometry = header.geometry;
    write_translation(detector.group("transformations", "NXtransformations")
                          .array("translation", std::vector{length(geometry.corner_m)}),
                      geometry.corner_m, {0, 0, 1}, ".");
    detector.text("depends_on", std::string{detector_path} + "/transformations/translation");
    if (geometry.panels.empty()) write_module(detector, "module", {0, 0, header.width, header.height}, {}, geometry);
    // Readers take them in the order of their names.
    for (size_t i = 0; const Panel& panel : geometry.panels.list()) {
        const Panel square = is_skewed(panel) ? squared(panel) : panel;
        Geometry alone;
        alone.continue_panel(square);
        const h5::Node module =
            write_module(detector, fmt::format("module_{:04}", i), panel.window, square.origin_m, alone);
        module.text("panel_name", valid_utf8(geometry.panel_name(i)));
        if (is_skewed(panel)) write_skewed(module, panel, geometry.corner_m);
        ++i;
    }

    detector.quantity("x_pixel_size", geometry.pixel_x_m, "m");
    detector.quantity("y_pixel_size", geometry.pixel_y_m, "m");
    detector.quantity("distance", geometry.distance_m(), "m");
    detector.quantity("detector_distance", geometry.distance_m(), "m");
    detector.quantity("beam_center_x", geometry.beam_center().x, "pixel");
    detector.quantity("beam_center_y", geometry.beam_center().y, "pixel");
    if (geometry.unplaced_swing_deg != 0) detector.quantity("two_theta", geometry.unplaced_swing_deg, "deg");

    if (geometry.layout != PixelLayout::flat) specific.text("pixel_layout", name_of(geometry.layout));
    if (geometry.parallax.use != Parallax::Use::spots)
        specific.scalar("parallax_corrected", static_cast<int8_t>(geometry.parallax.use == Parallax::Use::all));
    if (geometry.distortion.empty()) return;
    write_spline(specific.group("distortion_x", "NXcollection"), geometry.distortion.along_x);
    write_spline(specific.group("distortion_y", "NXcollection"), geometry.distortion.along_y);
}

}  // namespace beambroker
