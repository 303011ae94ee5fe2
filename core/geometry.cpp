#include "core/geometry.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr double edge_on = 1e-9;

struct LayoutWords {
    const char* name;
    const char* description;
};

/// In the order of PixelLayout.
constexpr std::array<LayoutWords, 4> layout_words{{
    {"flat", "is flat and regular"},
    {"curved", "is curved"},
    {"separate_modules", "has separately placed modules"},
    {"uneven", "has unevenly spaced pixels"},
}};

const LayoutWords& words_for(PixelLayout layout) {
    return layout_words.at(static_cast<size_t>(layout));
}

/// How near a panel comes to the beam behind the sample, to a micrometre.
double off_the_beam_m(const Panel& panel) {
    Geometry alone;
    alone.continue_panel(panel);
    const PixelPosition center = alone.beam_center();
    const PixelWindow& window = panel.window;
    const Vec3 nearest = panel.position_m(std::clamp<double>(center.x, window.x, window.right()),
                                          std::clamp<double>(center.y, window.y, window.bottom()));
    return 1e-6 * std::round(1e6 * length({nearest.x, nearest.y, std::min(nearest.z, 0.0)}));
}

}  // namespace

const char* name_of(PixelLayout layout) {
    return words_for(layout).name;
}

PixelLayout pixel_layout_named(std::string_view name) {
    for (size_t i = 0; i < layout_words.size(); ++i) {
        if (name == layout_words.at(i).name) return static_cast<PixelLayout>(i);
    }
    return PixelLayout::uneven;
}

Vec3 rotate(Vec3 vector, Vec3 axis, double angle_rad) {
    const Vec3 direction = unit(axis);
    const double cosine = std::cos(angle_rad);
    return cosine * vector + std::sin(angle_rad) * cross(direction, vector) +
           ((1 - cosine) * dot(direction, vector)) * direction;
}

PixelPosition Geometry::beam_center() const {
    const Vec3 normal = cross(fast, slow);
    if (pixel_x_m <= 0 || pixel_y_m <= 0) return unplaced_center;
    if (std::abs(normal.z) < edge_on) return {};
    const Vec3 in_plane = Vec3{0, 0, dot(corner_m, normal) / normal.z} - corner_m;
    const double skew = dot(fast, slow);
    const double across_m = dot(in_plane, fast) - skew * dot(in_plane, slow);
    const double down_m = dot(in_plane, slow) - skew * dot(in_plane, fast);
    return {across_m / (1 - skew * skew) / pixel_x_m, down_m / (1 - skew * skew) / pixel_y_m};
}

Vec3 Geometry::position_of_any_m(double x_px, double y_px) const {
    if (const Panel* const panel = panels.at(x_px, y_px)) return corner_m + panel->position_m(x_px, y_px);
    const PixelPosition at = distortion.empty() ? PixelPosition{x_px, y_px} : distortion.undistorted({x_px, y_px});
    return corner_m + (at.x * pixel_x_m) * fast + (at.y * pixel_y_m) * slow;
}

Vec3 Geometry::normal_at(double x_px, double y_px) const {
    const Panel* const panel = panels.at(x_px, y_px);
    return panel != nullptr ? panel->normal() : cross(fast, slow);
}

double Geometry::solid_angle(double x_px, double y_px) const {
    const Vec3 position = position_m(x_px, y_px);
    const double nearness = distance_m() / length(position);
    const Panel* const panel = panels.at(x_px, y_px);
    if (panel == nullptr) return nearness * nearness * nearness;
    const double facing_m2 = std::abs(dot(cross(panel->fast_m, panel->slow_m), unit(position)));
    return nearness * nearness * facing_m2 / (pixel_x_m * pixel_y_m);
}

std::vector<Panel> Geometry::placed_panels(uint32_t width, uint32_t height) const {
    if (panels.empty()) return {{{0, 0, width, height}, corner_m, pixel_x_m * fast, pixel_y_m * slow}};
    std::vector<Panel> placed{panels.list().begin(), panels.list().end()};
    for (Panel& panel : placed) panel.origin_m = panel.origin_m + corner_m;
    return placed;
}

void Geometry::continue_panel(const Panel& placed) {
    pixel_x_m = length(placed.fast_m);
    pixel_y_m = length(placed.slow_m);
    fast = unit(placed.fast_m);
    slow = unit(placed.slow_m);
    corner_m = placed.position_m(0, 0);
    panels = {};
    distortion = {};
    layout = PixelLayout::flat;
    unplaced_center = {};
    unplaced_swing_deg = 0;
}

void Geometry::set_panels(std::vector<Panel> placed, std::vector<std::string> names) {
    const Detector checked{placed, names};
    if (checked.empty()) fail("there are no panels");
    continue_panel(*std::ranges::min_element(placed, {}, off_the_beam_m));
    for (Panel& panel : placed) panel.origin_m = panel.origin_m - corner_m;
    panels = {std::move(placed), std::move(names)};
}

void Geometry::refer_to(const Panel& placed) {
    std::vector<Panel> all = placed_panels(0, 0);
    std::vector<std::string> names = panels.names();
    continue_panel(placed);
    for (Panel& panel : all) panel.origin_m = panel.origin_m - corner_m;
    panels = {std::move(all), std::move(names)};
}

void Geometry::place(PixelPosition center, double distance_m) {
    unplaced_center = pixel_x_m > 0 && pixel_y_m > 0 ? PixelPosition{} : center;
    const double slant = std::max(std::abs(cross(fast, slow).z), edge_on);
    corner_m = Vec3{0, 0, distance_m / slant} - (center.x * pixel_x_m) * fast - (center.y * pixel_y_m) * slow;
}

std::optional<std::string> Geometry::layout_defect() const {
    constexpr const char* remedy = "set geometry.file to a CrystFEL geometry or an NXmx master that places flat panels";
    if (!fault.empty()) return fault;
    if (layout != PixelLayout::flat) return fmt::format("the detector {}; {}", words_for(layout).description, remedy);
    if (poni_misfit.layout != PixelLayout::flat) {
        return fmt::format("the PONI file's detector {}; {}", words_for(poni_misfit.layout).description, remedy);
    }
    if (poni_misfit.width == 0) return std::nullopt;
    return fmt::format(
        "the PONI file's detector has {} x {} pixels, and the frames have another size; set geometry.poni_file to a "
        "calibration of such frames",
        poni_misfit.width, poni_misfit.height);
}

std::optional<std::string> Geometry::defect() const {
    if (auto reason = layout_defect()) return reason;
    if (unplaced_swing_deg != 0) {
        return fmt::format(
            "the detector is swung out by {} degrees about an unknown axis; set geometry.poni_file, "
            "or geometry.corner_mm, fast_axis and slow_axis",
            unplaced_swing_deg);
    }
    std::vector<std::string> unset;
    std::vector<std::string> keys;
    const auto note = [&](bool missing, const char* what, const char* key, double stated = 0, const char* unit = "") {
        if (!missing) return;
        unset.push_back(stated == 0
                            ? fmt::format("the {} is 0", what)
                            : fmt::format("the {} is stated as {:g} {}, which must be in another unit or a placeholder",
                                          what, stated, unit));
        keys.emplace_back(key);
    };
    note(pixel_x_m <= 0 || pixel_y_m <= 0, "pixel size", "geometry.pixel_size_mm", implausible.pixel_m, "m");
    note(!(wavelength_A > 0), "wavelength", "geometry.wavelength_A", implausible.wavelength_A, "A");
    // A tilted detector that is placed at 0 keeps a rounding error.
    note(!(distance_m() > 1e-9), "detector distance", "geometry.distance_mm", implausible.distance_m, "m");
    note(corner_m.x == 0 && corner_m.y == 0 && unplaced_center == PixelPosition{}, "beam centre",
         "geometry.beam_center_px");
    if (unset.empty()) return std::nullopt;
    return fmt::format("{}; set {} on the detector or as {}", join(unset, ", "), unset.size() == 1 ? "it" : "them",
                       join(keys, ", "));
}

}  // namespace beambroker
