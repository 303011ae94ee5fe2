#include <algorithm>
#include <utility>

#include "broker/sources/axis_chain.hpp"
#include "broker/sources/nexus_fields.hpp"

namespace beambroker {
namespace {

class PoseReader : NexusFields {
public:
    explicit PoseReader(const NexusFields& fields) : NexusFields{fields} {}

    void read_pose() {
        Geometry& geometry = header_.geometry;
        const std::vector<std::string> modules = file_.groups_of_class(groups_.detector, "NXdetector_module");
        geometry.pixel_x_m = quantity(field("x_pixel_size"), "m").value_or(0);
        geometry.pixel_y_m = quantity(field("y_pixel_size"), "m").value_or(0);
        if (modules.size() > 1) return join_modules(modules);

        if (modules.empty() && geometry.pixel_x_m >= 0.01 &&
            file_.text_attribute(field("x_pixel_size"), "units").empty()) {
            read_pose_in_millimetres();
            return;
        }

        // The axes in files from EIGER firmware are unreliable; their plain fields are what the beamline set.
        const bool from_firmware = file_.exists(field("eiger_fw_version")) && file_.exists(field("beam_center_x"));
        if (modules.empty() || from_firmware) {
            const auto distance_m =
                quantity(field(file_.exists(field("detector_distance")) ? "detector_distance" : "distance"), "m");
            geometry.place(
                {center_px("beam_center_x", geometry.pixel_x_m), center_px("beam_center_y", geometry.pixel_y_m)},
                distance_m.value_or(0));
            geometry.unplaced_swing_deg = quantity(groups_.detector + "/goniometer/two_theta", "deg").value_or(0);
            if (geometry.unplaced_swing_deg == 0) geometry.unplaced_swing_deg = nxsas_swing_deg();
            return;
        }

        place_module(modules.front(), geometry);
    }

    void read_layout() {
        PixelLayout& layout = header_.geometry.layout;
        if (const std::string stated = file_.text(field("pixel_layout")); !stated.empty()) {
            layout = pixel_layout_named(stated);
        } else if (is_off_grid("z_pixel_offset")) {
            layout = PixelLayout::curved;
        } else if (is_off_grid("x_pixel_offset") || is_off_grid("y_pixel_offset") || varies("x_pixel_size") ||
                   varies("y_pixel_size")) {
            layout = PixelLayout::uneven;
        }
    }

private:
    ChainLink link_at(const std::string& path) const {
        if (!file_.exists(path)) fail("the axis {} does not exist", path);
        const bool rotates = file_.text_attribute(path, "transformation_type") == "rotation";
        const std::string offset_unit = file_.text_attribute(path, "offset_units");
        const double own_scale = rotates ? 1 : scale(path, "m");
        return {rotates, vector_attribute(path, "vector"),
                (offset_unit.empty() ? own_scale : scale_of(offset_unit)) * vector_attribute(path, "offset"),
                quantity(path, rotates ? "deg" : "m").value_or(0)};
    }

    void place_module(const std::string& module, Geometry& geometry) const {
        const std::string fast_path = module + "/fast_pixel_direction";
        const ChainLink fast = link_at(fast_path);
        const ChainLink slow = link_at(module + "/slow_pixel_direction");
        std::vector<ChainLink> chain{{.offset_m = fast.offset_m}};
        for (const std::string& path : axis_paths_from(file_, module, file_.text_attribute(fast_path, "depends_on"))) {
            chain.push_back(link_at(path));
        }
        set_pose(geometry, chain, fast.direction, slow.direction);
        geometry.pixel_x_m = fast.value;
        geometry.pixel_y_m = slow.value;
        if (geometry.upright()) geometry.unplaced_swing_deg = quantity(field("two_theta"), "deg").value_or(0);
    }

    double nxsas_swing_deg() const {
        for (const char* name : {"polar_angle", "aequatorial_angle"}) {
            const std::string path = field(name);
            if (!file_.is_dataset(path) || file_.dims(path).size() > 1) continue;
            if (const double angle_deg = quantity(path, "deg").value_or(0); angle_deg != 0) return angle_deg;
        }
        return 0;
    }

    /// areaDetector's NeXus files name no units, and their pixels are too large for metres. The beam centre could then
    /// be in millimetres as well as in pixels.
    void read_pose_in_millimetres() {
        Geometry& geometry = header_.geometry;
        const double size_mm = std::exchange(geometry.pixel_x_m, 0);
        geometry.pixel_y_m = 0;
        if (size_mm > 2) fail("{} is {}, and has no units", field("x_pixel_size"), size_mm);
        geometry.pixel_x_m = 1e-3 * size_mm;
        geometry.pixel_y_m = quantity(field("y_pixel_size"), "mm").value_or(0);
        geometry.unplaced_swing_deg = nxsas_swing_deg();
        const std::string distance = field("distance");
        const bool is_clear = file_.number(distance) > 50 || !file_.text_attribute(distance, "units").empty();
        const bool has_center = !file_.text_attribute(field("beam_center_x"), "units").empty();
        geometry.place(has_center ? PixelPosition{center_px("beam_center_x", geometry.pixel_x_m),
                                                  center_px("beam_center_y", geometry.pixel_y_m)}
                                  : PixelPosition{},
                       is_clear ? quantity(distance, "mm").value_or(0) : 0);
        if (has_center || !file_.exists(field("beam_center_x"))) return;
        header_.warnings.emplace_back(
            "its lengths have no units and are taken as millimetres; its beam centre is ignored, since that could be "
            "in pixels too");
    }

    /// Modules are one flat grid if each lies where its place in the frame puts it, to within half a pixel.
    void join_modules(const std::vector<std::string>& modules) {
        header_.geometry.layout = PixelLayout::separate_modules;
        std::optional<Geometry> grid;
        for (const std::string& module : modules) {
            const auto origin = file_.values<double>(module + "/data_origin");
            const auto size = file_.values<double>(module + "/data_size");
            if (origin.size() != 2 || size.size() != 2) return;
            Geometry own = header_.geometry;
            place_module(module, own);
            own.corner_m = own.position_m(-origin[1], -origin[0]);
            if (!grid) grid = own;
            for (const double y : {origin[0], origin[0] + size[0]}) {
                for (const double x : {origin[1], origin[1] + size[1]}) {
                    if (!(length(own.position_m(x, y) - grid->position_m(x, y)) <= 0.5 * grid->pixel_x_m)) return;
                }
            }
        }
        header_.geometry = *grid;
        header_.geometry.layout = PixelLayout::flat_grid;
    }

    /// Whether a field that may have a value for each pixel has several that differ.
    bool varies(const char* name) const {
        if (!file_.exists(field(name)) || file_.dims(field(name)).empty()) return false;
        const std::vector<double> values = file_.values<double>(field(name));
        return std::ranges::any_of(
            values, [&](double value) { return std::abs(value - values[0]) > 1e-3 * std::abs(values[0]); });
    }

    /// Whether a field with each pixel's offset, as [n] or [y, x], has one that is over half a step off a regular grid.
    bool is_off_grid(const char* name) const {
        const std::vector<double> offsets = file_.values<double>(field(name));
        if (offsets.size() < 3) return false;
        const size_t columns = file_.dims(field(name)).back();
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

    double center_px(const char* name, double pixel_m) const {
        const double value = quantity(field(name), "pixel").value_or(0);
        const std::string unit = file_.text_attribute(field(name), "units");
        return unit.empty() || unit.starts_with("pixel") || pixel_m == 0 ? value : value / pixel_m;
    }
};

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

void read_nexus_pose(const NexusFields& fields) {
    PoseReader{fields}.read_pose();
}

void read_nexus_layout(const NexusFields& fields) {
    PoseReader{fields}.read_layout();
}

}  // namespace beambroker
