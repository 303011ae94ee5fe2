#include "core/geometry.hpp"

#include <array>
#include <vector>

#include <fmt/core.h>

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
    return {dot(in_plane, fast) / pixel_x_m, dot(in_plane, slow) / pixel_y_m};
}

void Geometry::place(PixelPosition center, double distance_m) {
    unplaced_center = pixel_x_m > 0 && pixel_y_m > 0 ? PixelPosition{} : center;
    const double slant = std::max(std::abs(cross(fast, slow).z), edge_on);
    corner_m = Vec3{0, 0, distance_m / slant} - (center.x * pixel_x_m) * fast - (center.y * pixel_y_m) * slow;
}

std::optional<std::string> Geometry::layout_defect() const {
    constexpr const char* limit = "only one flat, regular array of pixels is supported";
    if (layout != PixelLayout::flat) return fmt::format("the detector {}; {}", words_for(layout).description, limit);
    if (poni_misfit.layout != PixelLayout::flat) {
        return fmt::format("the PONI file's detector {}; {}", words_for(poni_misfit.layout).description, limit);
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
