#include "broker/sources/nexus_header.hpp"

#include <algorithm>
#include <functional>

#include "broker/sources/axis_chain.hpp"
#include "broker/sources/hdf5_images.hpp"
#include "broker/sources/stated_angles.hpp"
#include "broker/stream/goniometer.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

class HeaderReader {
public:
    HeaderReader(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header)
        : file_{file}, groups_{groups}, header_{header} {}

    void read() {
        tolerate("names and dates", [&] { read_names(); });
        tolerate("sample", [&] { read_sample(); });
        tolerate("detector's description", [&] { read_detector(); });
        tolerate("range of valid pixels", [&] { read_limits(); });
        tolerate("wavelength", [&] { read_wavelength(); });
        tolerate("detector's position", [&] { read_pose(); });
        tolerate("layout of pixels", [&] { read_layout(); });
        tolerate("goniometer", [&] { read_goniometer(); });
        for (Channel& channel : header_.channels) read_channel(channel);
    }

private:
    void tolerate(const char* what, const std::function<void()>& read) {
        try {
            read();
        } catch (const Error& error) {
            header_.warnings.push_back(fmt::format("the master's {} is ignored: {}", what, error.what()));
        }
    }

    double scale(const std::string& path, const char* usual_unit) const {
        const std::string unit = file_.text_attribute(path, "units");
        return with_context(path, [&] { return scale_of(unit.empty() ? usual_unit : unit); });
    }

    std::optional<double> quantity(const std::string& path, const char* usual_unit) const {
        const auto value = file_.number(path);
        return value ? std::optional{*value * scale(path, usual_unit)} : std::nullopt;
    }

    /// The path of a detector's field, which DECTRIS files may keep a level down.
    std::string field(const char* name) const {
        const std::string direct = groups_.detector + '/' + name;
        return file_.exists(direct) ? direct : groups_.detector + "/detectorSpecific/" + name;
    }

    std::optional<bool> flag(const char* name) const {
        const auto value = file_.number(field(name));
        return value ? std::optional{*value != 0} : std::nullopt;
    }

    std::optional<int64_t> integer(const std::string& path) const {
        const auto value = file_.number(path);
        return value && std::abs(*value) < 0x1p62 ? std::optional{static_cast<int64_t>(*value)} : std::nullopt;
    }

    void read_names() {
        header_.start_date = std::chrono::system_clock::now();
        header_.key.id = 1;
        for (const std::string& path : {field("data_collection_date"), groups_.entry + "/start_time"}) {
            header_.start_date = parse_date(file_.text(path)).value_or(header_.start_date);
        }
        header_.sample_name = file_.text(groups_.sample + "/name");
        header_.instrument_name = file_.text(groups_.instrument + "/name");
        header_.source_name = file_.text(groups_.source + "/name");
        const std::string own = groups_.entry + "/beambroker/";
        if (const auto id = file_.values<uint64_t>(own + "series_id"); !id.empty()) header_.key.id = id.front();
        header_.user_data_json = file_.text(own + "user_data");
        header_.metadata_json = file_.text(own + "metadata");
        header_.other_fields_json = file_.text(own + "other_start_fields");
        header_.other_end_fields_json = file_.text(own + "other_end_fields");
        header_.arm_date = parse_date(file_.text(own + "arm_date"));
    }

    void read_sample() {
        header_.sample_description = file_.text(groups_.sample + "/description");
        const std::string path = groups_.sample + "/temperature";
        if (!file_.is_dataset(path)) return;
        const std::optional<double> temperature = file_.number(path);
        const std::string unit = lower_case(file_.text_attribute(path, "units"));
        if (unit == "k" || unit == "kelvin") header_.sample_temperature_K = temperature;
        if (temperature && (unit == "c" || unit == "degc" || unit == "celsius")) {
            header_.sample_temperature_K = *temperature + 273.15;
        }
    }

    void read_detector() {
        header_.detector_description = file_.text(field("description"));
        header_.detector_serial_number = file_.text(field("serial_number"));
        if (header_.detector_serial_number.empty())
            header_.detector_serial_number = file_.text(field("detector_number"));
        header_.sensor_material = file_.text(field("sensor_material"));
        header_.sensor_thickness_m = quantity(field("sensor_thickness"), "m");
        header_.count_time_s = quantity(field("count_time"), "s");
        header_.frame_time_s = quantity(field("frame_time"), "s");
        header_.pixel_mask_applied = flag("pixel_mask_applied");
        header_.flatfield_applied = flag("flatfield_applied");
        header_.countrate_correction_applied = flag("countrate_correction_applied");
        header_.virtual_pixel_interpolation_applied = flag("virtual_pixel_interpolation_applied");
        if (auto table = file_.values<uint32_t>(field("countrate_correction_lookup_table")); !table.empty()) {
            header_.countrate_table = share(std::move(table));
        }
        if (const std::string pairs = field("countrate_correction_table"); file_.is_dataset(pairs)) {
            const h5::Dims dims = file_.dims(pairs);
            if (dims.size() == 2 && dims[0] > 0 && dims[1] == 2)
                header_.countrate_pairs = share(file_.values<float>(pairs));
        }
    }

    void read_limits() {
        header_.limits.underload = integer(field("underload_value"));
        header_.limits.no_data = integer(field("error_value"));
        for (const char* name : {"countrate_correction_count_cutoff", "saturation_value"}) {
            if (const auto value = integer(field(name)); value > 0) header_.limits.saturation = value;
        }
        // A PILATUS marks gaps and bad pixels with negative values, whatever file they are in.
        if (!header_.limits.underload &&
            lower_case(header_.detector_description).find("pilatus") != std::string::npos) {
            header_.limits.underload = 0;
        }
    }

    /// NXmx has it in the beam, and NXsas in the monochromator.
    void read_wavelength() {
        double& wavelength_A = header_.geometry.wavelength_A;
        const std::string entry_beam = groups_.entry + "/beam";
        for (const std::string& path : {groups_.beam + "/incident_wavelength", groups_.monochromator + "/wavelength",
                                        entry_beam + "/incident_wavelength"}) {
            if (const double value = steady_value(path); value > 0) {
                wavelength_A = value * (scale(path, "angstrom") / 1e-10);
                return;
            }
        }
        for (const std::string& path :
             {groups_.beam + "/incident_energy", entry_beam + "/incident_energy", groups_.monochromator + "/energy"}) {
            const double value = steady_value(path);
            if (const double energy_eV = value * scale(path, value > 1000 ? "eV" : "keV"); energy_eV > 1) {
                wavelength_A = hc_eV_A / energy_eV;
                return;
            }
        }
    }

    /// 0 if there is none. A series has one wavelength, so a scan of it has none.
    double steady_value(const std::string& path) const {
        if (!file_.is_dataset(path)) return 0;
        const double first = file_.number(path).value_or(0);
        const bool is_spectrum = file_.exists(path + "_weights") || file_.exists(path + "_weight");
        if (is_spectrum || !file_.texts(path).empty()) return first;
        for (const double value : file_.values<double>(path)) {
            if (std::abs(value - first) > 0.01 * first) fail("{} changes from {} to {}", path, first, value);
        }
        return first;
    }

    Vec3 vector_attribute(const std::string& path, const char* name) const {
        const std::vector<double> parts = file_.numbers_attribute(path, name);
        if (parts.empty()) return {};
        if (parts.size() != 3) fail("{}@{} does not have three values", path, name);
        return {parts[0], parts[1], parts[2]};
    }

    ChainLink link_at(const std::string& path) const {
        if (!file_.exists(path)) fail("the axis {} does not exist", path);
        const bool rotates = file_.text_attribute(path, "transformation_type") == "rotation";
        const std::string offset_unit = file_.text_attribute(path, "offset_units");
        const double own_scale = rotates ? 1 : scale(path, "m");
        return {rotates, vector_attribute(path, "vector"),
                (offset_unit.empty() ? own_scale : scale_of(offset_unit)) * vector_attribute(path, "offset"),
                quantity(path, rotates ? "deg" : "m").value_or(0)};
    }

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

    double center_px(const char* name, double pixel_m) const {
        const double value = quantity(field(name), "pixel").value_or(0);
        const std::string unit = file_.text_attribute(field(name), "units");
        return unit.empty() || unit.starts_with("pixel") || pixel_m == 0 ? value : value / pixel_m;
    }

    std::vector<double> angles_deg(const std::string& path, const char* usual_unit = "deg") const {
        std::vector<double> angles = file_.values<double>(path);
        const double to_deg = scale(path, usual_unit);
        for (double& angle : angles) angle *= to_deg;
        return angles;
    }

    /// Empty if the file does not say.
    std::vector<double> ends_deg(const std::string& path, const std::vector<double>& starts_deg) const {
        const std::string unit = file_.text_attribute(path, "units");
        const char* usual_unit = unit.empty() ? "deg" : unit.c_str();
        std::vector<double> ends = angles_deg(path + "_end", usual_unit);
        // Some writers fill it with zeros, or copy the starts, whatever the axis does.
        const bool is_blank = ends.size() > 1 && std::ranges::count(ends, 0) == std::ssize(ends);
        if (ends.size() == starts_deg.size() && !is_blank && ends != starts_deg) return ends;
        for (const char* suffix : {"_increment_set", "_range_average"}) {
            const double width_deg = quantity(path + suffix, usual_unit).value_or(0);
            if (width_deg == 0) continue;
            // It may be stated without its sign.
            const double step_deg = starts_deg.size() > 1 ? std::remainder(starts_deg[1] - starts_deg[0], 360) : 0;
            ends = starts_deg;
            for (double& end : ends) end += step_deg == 0 ? width_deg : std::copysign(width_deg, step_deg);
            return ends;
        }
        // In a master of ours, an axis that turns during its frames always has their ends.
        return file_.exists(groups_.entry + "/beambroker") ? starts_deg : std::vector<double>{};
    }

    GoniometerAxis axis_at(const std::string& path) const {
        GoniometerAxis axis = usual_axis(Path{path}.filename());
        const std::vector<double> starts_deg = angles_deg(path);
        if (std::ranges::none_of(starts_deg, [](double angle) { return std::isfinite(angle); })) {
            fail("{} has no angles", path);
        }
        set_angles(axis, starts_deg, ends_deg(path, starts_deg));
        return axis;
    }

    void read_goniometer() {
        std::vector<GoniometerAxis> axes;
        const std::vector<std::string> chain =
            axis_paths_from(file_, groups_.sample, file_.text(groups_.sample + "/depends_on"));
        for (auto path = chain.rbegin(); path != chain.rend(); ++path) {
            if (file_.text_attribute(*path, "transformation_type") != "rotation") continue;
            GoniometerAxis axis = axis_at(*path);
            if (const Vec3 stated = vector_attribute(*path, "vector"); length(stated) > 0)
                axis.direction = checked_unit(stated);
            add_axis(axes, std::move(axis));
        }
        if (axes.empty()) {
            for (const char* name : {"omega", "kappa", "chi", "phi"}) {
                const std::string path = groups_.sample + "/goniometer/" + name;
                if (file_.exists(path)) add_axis(axes, axis_at(path));
            }
            mount_as_usual(axes, header_.warnings);
        }
        header_.goniometer = std::move(axes);
    }

    template <class T>
    SharedArray<T> per_pixel(const std::string& path) const {
        if (!file_.exists(path)) return nullptr;
        h5::Dims dims = file_.dims(path);
        if (dims.size() == 3 && dims.front() == 1) dims.erase(dims.begin());
        if (dims != h5::Dims{header_.height, header_.width}) fail("{} has another shape than the frames", path);
        // HDF5 would turn a signed mask's values into 0 where their highest bit is set.
        if constexpr (std::is_integral_v<T>) {
            const auto type = number_type_of(file_.open_dataset(path));
            if (type && type->kind == NumberType::Kind::signed_integer) {
                const std::vector<int64_t> values = file_.values<int64_t>(path);
                return share(std::vector<T>(values.begin(), values.end()));
            }
        }
        return share(file_.values<T>(path));
    }

    /// With those that NXmx adds to it as pixel_mask_2 and so on. They are read in 64 bits, because HDF5 would make
    /// the bits of a negative value 0 in an unsigned type.
    SharedArray<uint32_t> mask_at(const std::string& path) const {
        std::vector<uint32_t> mask;
        const std::string group = Path{path}.parent_path();
        for (const std::string& name : file_.list(group)) {
            if (!is_pixel_mask_name(name)) continue;
            const auto bits = per_pixel<int64_t>(fmt::format("{}/{}", group, name));
            if (!bits) continue;
            mask.resize(bits->size());
            for (size_t i = 0; i < mask.size(); ++i) mask[i] |= static_cast<uint32_t>((*bits)[i]);
        }
        return mask.empty() ? nullptr : share(std::move(mask));
    }

    void read_channel(Channel& channel) {
        const auto path = [&](const char* name) {
            const std::string own = fmt::format("{}/{}_channel/{}", groups_.detector, safe_name(channel.name), name);
            return file_.exists(own) || &channel != header_.channels.data() ? own : field(name);
        };
        tolerate("threshold", [&] { channel.threshold_eV = quantity(path("threshold_energy"), "eV"); });
        tolerate("pixel mask", [&] { channel.mask = mask_at(path("pixel_mask")); });
        tolerate("flat field", [&] { channel.flatfield = per_pixel<float>(path("flatfield")); });
    }

    const h5::Reader& file_;
    const NexusGroups& groups_;
    SeriesHeader& header_;
};

}  // namespace

bool is_pixel_mask_name(std::string_view name) {
    constexpr std::string_view numbered = "pixel_mask_";
    return name == "pixel_mask" || (name.starts_with(numbered) && parse_number(name.substr(numbered.size())));
}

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

void read_nexus_header(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header) {
    HeaderReader{file, groups, header}.read();
}

}  // namespace beambroker
