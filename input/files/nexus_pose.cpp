#include <algorithm>
#include <utility>

#include "input/files/axis_chain.hpp"
#include "input/files/nexus_fields.hpp"

namespace beambroker {
namespace {

ChainLink link_at(const NexusFields& in, const std::string& path) {
    if (!in.file.exists(path)) fail("the axis {} does not exist", path);
    const bool rotates = in.file.text_attribute(path, "transformation_type") == "rotation";
    const std::string offset_unit = in.file.text_attribute(path, "offset_units");
    const double own_scale = rotates ? 1 : in.scale(path, "m");
    return {rotates, in.vector_attribute(path, "vector"),
            (offset_unit.empty() ? own_scale : scale_of(offset_unit)) * in.vector_attribute(path, "offset"),
            in.quantity(path, rotates ? "deg" : "m").value_or(0)};
}

void place_module(const NexusFields& in, const std::string& module, Geometry& geometry, double most_skew = usual_skew) {
    const std::string fast_path = module + "/fast_pixel_direction";
    const ChainLink fast = link_at(in, fast_path);
    const ChainLink slow = link_at(in, module + "/slow_pixel_direction");
    std::vector<ChainLink> chain{{.offset_m = fast.offset_m}};
    for (const std::string& path : axis_paths_from(in.file, module, in.file.text_attribute(fast_path, "depends_on"))) {
        chain.push_back(link_at(in, path));
    }
    set_pose(geometry, chain, fast.direction, slow.direction, most_skew);
    geometry.pixel_x_m = fast.value;
    geometry.pixel_y_m = slow.value;
    if (geometry.upright()) geometry.unplaced_swing_deg = in.quantity(in.field("two_theta"), "deg").value_or(0);
}

double nxsas_swing_deg(const NexusFields& in) {
    for (const char* name : {"polar_angle", "aequatorial_angle"}) {
        const std::string path = in.field(name);
        if (!in.file.is_dataset(path) || in.file.dims(path).size() > 1) continue;
        if (const double angle_deg = in.quantity(path, "deg").value_or(0); angle_deg != 0) return angle_deg;
    }
    return 0;
}

double center_px(const NexusFields& in, const char* name, double pixel_m) {
    const double value = in.quantity(in.field(name), "pixel").value_or(0);
    const std::string unit = in.file.units(in.field(name));
    return unit.empty() || unit.starts_with("pixel") || pixel_m == 0 ? value : value / pixel_m;
}

/// areaDetector's NeXus files name no units, and their pixels are too large for metres. The beam centre could then
/// be in millimetres as well as in pixels.
void read_pose_in_millimetres(const NexusFields& in) {
    Geometry& geometry = in.header.geometry;
    const double size_mm = std::exchange(geometry.pixel_x_m, 0);
    geometry.pixel_y_m = 0;
    if (size_mm > 2) fail("{} is {}, and has no units", in.field("x_pixel_size"), size_mm);
    geometry.pixel_x_m = 1e-3 * size_mm;
    geometry.pixel_y_m = in.quantity(in.field("y_pixel_size"), "mm").value_or(0);
    geometry.unplaced_swing_deg = nxsas_swing_deg(in);
    const std::string distance = in.field("distance");
    const bool is_clear = in.file.number(distance) > 50 || !in.file.units(distance).empty();
    const bool has_center = !in.file.units(in.field("beam_center_x")).empty();
    geometry.place(has_center ? PixelPosition{center_px(in, "beam_center_x", geometry.pixel_x_m),
                                              center_px(in, "beam_center_y", geometry.pixel_y_m)}
                              : PixelPosition{},
                   is_clear ? in.quantity(distance, "mm").value_or(0) : 0);
    if (has_center || !in.file.exists(in.field("beam_center_x"))) return;
    in.header.warnings.emplace_back(
        "its lengths have no units and are taken as millimetres; its beam centre is ignored, since that could be "
        "in pixels too");
}

/// With a leading index, the modules lie one below the other.
std::vector<PixelWindow> windows_of(const NexusFields& in, const std::vector<std::string>& modules) {
    std::vector<PixelWindow> windows;
    std::vector<uint32_t> places;
    uint32_t rows = 0;
    for (const std::string& module : modules) {
        const auto origin = in.file.values<int64_t>(module + "/data_origin");
        const auto size = in.file.values<int64_t>(module + "/data_size");
        const auto is_index = [](int64_t value) { return value >= 0 && value <= max_image_side; };
        if (origin.size() < 2 || size.size() < 2 || !std::ranges::all_of(origin, is_index) ||
            !std::ranges::all_of(size, is_index))
            fail("{} has no data_origin and data_size that make a window", module);
        if (origin.size() > 3 || size.size() > 3 || (size.size() == 3 && size[0] != 1))
            fail("{} is numbered in more than one way, or is more than one plane, which is not supported", module);
        const auto from_end = [](const std::vector<int64_t>& values, size_t back) {
            return back < values.size() ? static_cast<uint32_t>(values[values.size() - 1 - back]) : 0;
        };
        windows.push_back({from_end(origin, 0), from_end(origin, 1), from_end(size, 0), from_end(size, 1)});
        places.push_back(from_end(origin, 2));
        rows = std::max(rows, windows.back().bottom());
    }
    for (size_t i = 0; i < windows.size(); ++i) {
        check_image_size(1, uint64_t{places[i]} * rows + std::max(windows[i].bottom(), 1U));
        windows[i].y += places[i] * rows;
    }
    return windows;
}

/// Whether each lies just where its place in the array puts it.
bool are_one_grid(std::span<const Panel> panels) {
    const Panel& grid = panels.front();
    return std::ranges::all_of(panels, [&](const Panel& panel) {
        const auto is_off = [&](uint32_t x, uint32_t y) {
            return length(panel.position_m(x, y) - grid.position_m(x, y)) > 1e-3 * length(grid.fast_m);
        };
        const PixelWindow& window = panel.window;
        return !is_off(window.x, window.y) && !is_off(window.right(), window.y) && !is_off(window.x, window.bottom());
    });
}

Vec3 three_numbers_at(const NexusFields& in, const std::string& path) {
    const std::vector<double> values = in.file.values<double>(path);
    if (values.size() != 3) fail("{} is not three numbers", path);
    return {values[0], values[1], values[2]};
}

void read_modules(const NexusFields& in, const std::vector<std::string>& modules, bool are_ours) {
    Geometry& geometry = in.header.geometry;
    geometry.layout = PixelLayout::separate_modules;  // unless all goes well
    if (modules.size() > Detector::most_panels) fail("it has more than {} modules", Detector::most_panels);
    const std::vector<PixelWindow> windows = windows_of(in, modules);
    std::vector<Panel> panels;
    std::vector<std::string> names;
    for (const std::string& module : modules) {
        constexpr double most_skew = 0.1;  // refining a panel may leave some
        Geometry own;
        place_module(in, module, own, most_skew);
        panels.push_back({windows[panels.size()], own.corner_m, own.pixel_x_m * own.fast, own.pixel_y_m * own.slow});
        if (are_ours && in.file.exists(module + "/skewed_origin")) {
            panels.back() = {panels.back().window, three_numbers_at(in, module + "/skewed_origin"),
                             three_numbers_at(in, module + "/skewed_fast"),
                             three_numbers_at(in, module + "/skewed_slow")};
        }
        names.push_back(are_ours ? in.file.text(module + "/panel_name") : Path{module}.filename().string());
    }
    geometry.set_panels(panels, std::move(names));
    if (!are_ours && are_one_grid(panels)) geometry.continue_panel(panels.front());
}

Spline spline_at(const NexusFields& in, const std::string& group) {
    Spline spline{in.file.values<double>(group + "/knots_x"), in.file.values<double>(group + "/knots_y"),
                  in.file.values<double>(group + "/coefficients")};
    with_context(group, [&] { spline.check(); });
    return spline;
}

/// Whether a field that may have a value for each pixel has several that differ.
bool varies(const NexusFields& in, const char* name) {
    if (!in.file.exists(in.field(name)) || in.file.dims(in.field(name)).empty()) return false;
    const std::vector<double> values = in.file.values<double>(in.field(name));
    return std::ranges::any_of(values,
                               [&](double value) { return std::abs(value - values[0]) > 1e-3 * std::abs(values[0]); });
}

/// Whether a field with each pixel's offset, as [n] or [y, x], has one that is over half a step off a regular grid.
bool is_off_grid(const NexusFields& in, const char* name) {
    const std::vector<double> offsets = in.file.values<double>(in.field(name));
    if (offsets.size() < 3) return false;
    const size_t columns = in.file.dims(in.field(name)).back();
    const size_t rows = offsets.size() / columns;
    const auto step_to = [&](size_t last, size_t count) {
        return count > 1 ? (offsets[last] - offsets[0]) / static_cast<double>(count - 1) : 0;
    };
    const double across = step_to(columns - 1, columns);
    const double down = step_to((rows - 1) * columns, rows);
    for (size_t y = 0; y < rows; ++y) {
        for (size_t x = 0; x < columns; ++x) {
            const double regular = offsets[0] + static_cast<double>(x) * across + static_cast<double>(y) * down;
            if (std::abs(offsets[y * columns + x] - regular) > 0.5 * std::hypot(across, down)) return true;
        }
    }
    return false;
}

}  // namespace

std::vector<std::string> axis_paths_from(const h5::Reader& file, std::string group, std::string depends_on) {
    constexpr size_t longest = 64;
    std::vector<std::string> chain;
    while (!depends_on.empty() && depends_on != ".") {
        if (chain.size() == longest) fail("its axes depend on each other in a circle");
        chain.push_back((Path{group} / depends_on).lexically_normal());
        group = Path{chain.back()}.parent_path();
        depends_on = file.text_attribute(chain.back(), "depends_on");
    }
    return chain;
}

void read_nexus_pose(const NexusFields& in) {
    Geometry& geometry = in.header.geometry;
    const std::vector<std::string> modules = in.file.groups_of_class(in.groups.detector, "NXdetector_module");
    geometry.pixel_x_m = in.quantity(in.field("x_pixel_size"), "m").value_or(0);
    geometry.pixel_y_m = in.quantity(in.field("y_pixel_size"), "m").value_or(0);
    const bool are_our_panels = !modules.empty() && in.file.exists(modules.front() + "/panel_name");
    if (modules.size() > 1 || are_our_panels) return read_modules(in, modules, are_our_panels);

    if (modules.empty() && geometry.pixel_x_m >= 0.01 && in.file.units(in.field("x_pixel_size")).empty()) {
        read_pose_in_millimetres(in);
        return;
    }

    // The axes in files from EIGER firmware are unreliable; their plain fields are what the beamline set.
    const bool from_firmware =
        in.file.exists(in.field("eiger_fw_version")) && in.file.exists(in.field("beam_center_x"));
    if (modules.empty() || from_firmware) {
        const auto distance_m = in.quantity(
            in.field(in.file.exists(in.field("detector_distance")) ? "detector_distance" : "distance"), "m");
        geometry.place(
            {center_px(in, "beam_center_x", geometry.pixel_x_m), center_px(in, "beam_center_y", geometry.pixel_y_m)},
            distance_m.value_or(0));
        geometry.unplaced_swing_deg = in.quantity(in.groups.detector + "/goniometer/two_theta", "deg").value_or(0);
        if (geometry.unplaced_swing_deg == 0) geometry.unplaced_swing_deg = nxsas_swing_deg(in);
        return;
    }

    place_module(in, modules.front(), geometry);
}

void read_nexus_layout(const NexusFields& in) {
    Geometry& geometry = in.header.geometry;
    PixelLayout& layout = geometry.layout;
    if (const auto corrected = in.file.number(in.field("parallax_corrected")))
        geometry.parallax.use = *corrected != 0 ? Parallax::Use::all : Parallax::Use::none;
    if (in.file.exists(in.field("distortion_x"))) {
        const PixelLayout otherwise = std::exchange(layout, PixelLayout::uneven);
        geometry.distortion = {spline_at(in, in.field("distortion_x")), spline_at(in, in.field("distortion_y"))};
        layout = otherwise;
    }
    // Modules say where their pixels are, whatever else the file has.
    if (!geometry.panels.empty() && in.file.text(in.field("pixel_layout")).empty()) return;
    if (const std::string stated = in.file.text(in.field("pixel_layout")); !stated.empty()) {
        layout = pixel_layout_named(stated);
    } else if (is_off_grid(in, "z_pixel_offset")) {
        layout = PixelLayout::curved;
    } else if (is_off_grid(in, "x_pixel_offset") || is_off_grid(in, "y_pixel_offset") || varies(in, "x_pixel_size") ||
               varies(in, "y_pixel_size")) {
        layout = PixelLayout::uneven;
    }
}

}  // namespace beambroker
