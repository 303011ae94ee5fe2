#include "broker/sources/nexus_header.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "broker/sources/axis_chain.hpp"
#include "broker/stream/goniometer.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

std::string find_group(const h5::Reader& file, const std::string& parent, const char* nx_class, const char* usual) {
    const std::vector<std::string> found = file.groups_of_class(parent, nx_class);
    std::string usual_path = fmt::format("{}/{}", parent == "/" ? "" : parent, usual);
    return found.empty() || std::ranges::count(found, usual_path) > 0 ? usual_path : found.front();
}

/// A file that serves several techniques has NXtomo in a subentry.
std::string find_entry(const h5::Reader& file) {
    std::string entry = find_group(file, "/", "NXentry", "entry");
    for (const std::string& inner : file.groups_of_class(entry, "NXsubentry")) {
        if (file.text(inner + "/definition") == "NXtomo" && file.text(entry + "/definition") != "NXmx") return inner;
    }
    return entry;
}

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

    void read_wavelength() {
        const std::string path = groups_.beam + "/incident_wavelength";
        if (const auto value = file_.number(path))
            header_.geometry.wavelength_A = *value * (scale(path, "angstrom") / 1e-10);
        if (header_.geometry.wavelength_A > 0 || groups_.image_key.empty()) return;
        for (const std::string& beam : {groups_.entry + "/beam", groups_.beam}) {
            const auto energy_eV = quantity(beam + "/incident_energy", "keV");
            if (energy_eV > 1) header_.geometry.wavelength_A = hc_eV_A / *energy_eV;
        }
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

        // The axes in files from EIGER firmware are unreliable; their plain fields are what the beamline set.
        const bool from_firmware = file_.exists(field("eiger_fw_version")) && file_.exists(field("beam_center_x"));
        if (modules.empty() || from_firmware) {
            const auto distance_m =
                quantity(field(file_.exists(field("detector_distance")) ? "detector_distance" : "distance"), "m");
            geometry.place(
                {center_px("beam_center_x", geometry.pixel_x_m), center_px("beam_center_y", geometry.pixel_y_m)},
                distance_m.value_or(0));
            geometry.unplaced_swing_deg = quantity(groups_.detector + "/goniometer/two_theta", "deg").value_or(0);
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

    GoniometerAxis axis_at(const std::string& path) const {
        GoniometerAxis axis = usual_axis(Path{path}.filename());
        const std::vector<double> angles = file_.values<double>(path);
        if (angles.empty() || !std::isfinite(angles.front() + angles.back())) fail("{} has no angles", path);
        const double to_deg = scale(path, "deg");
        axis.start_deg = angles.front() * to_deg;
        if (angles.size() > 1) {
            axis.increment_deg = (angles.back() - angles.front()) / static_cast<double>(angles.size() - 1) * to_deg;
        } else if (const auto end = file_.number(path + "_end")) {
            axis.increment_deg = (*end - angles.front()) * to_deg;
        }
        for (size_t i = 0; i < angles.size(); ++i) {
            if (std::abs(angles[i] * to_deg - axis.angle_deg(i)) <= std::max(0.01, 0.1 * std::abs(axis.increment_deg)))
                continue;
            header_.warnings.push_back(
                fmt::format("{} does not move in even steps, but is recorded as if it did", path));
            break;
        }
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
        if (file_.dims(path) != h5::Dims{header_.height, header_.width})
            fail("{} has another shape than the frames", path);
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

double scale_of(const std::string& unit) {
    struct Unit {
        std::string_view names;
        double scale;
    };
    constexpr std::array<Unit, 8> units{{
        {" m meter meters metre metres deg degree degrees ° s sec second seconds ev pixel pixels ", 1},
        {" mm millimeter millimeters millimetre millimetres ms ", 1e-3},
        {" cm ", 1e-2},
        {" um µm μm micron microns micrometer micrometre us ", 1e-6},
        {" nm ns ", 1e-9},
        {" a Å Å angstrom angstroms ", 1e-10},
        {" rad radian radians ", degrees(1)},
        {" kev ", 1e3},
    }};
    for (const auto& [names, scale] : units) {
        if (names.find(' ' + lower_case(unit) + ' ') != std::string_view::npos) return scale;
    }
    fail("the unit \"{}\" is not known", printable(unit));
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

NexusGroups::NexusGroups(const h5::Reader& file)
    : entry{find_entry(file)},
      data{find_group(file, entry, "NXdata", "data")},
      sample{find_group(file, entry, "NXsample", "sample")},
      instrument{find_group(file, entry, "NXinstrument", "instrument")},
      detector{find_group(file, instrument, "NXdetector", "detector")},
      beam{find_group(file, instrument, "NXbeam", "beam")},
      source{find_group(file, entry, "NXsource", "source")} {
    if (!file.exists(beam)) beam = find_group(file, sample, "NXbeam", "beam");
    if (!file.exists(source)) source = find_group(file, instrument, "NXsource", "source");
    const std::string signal_name = file.text_attribute(data, "signal");
    signal = data + '/' + (signal_name.empty() ? "data" : signal_name);
    for (const std::string& group : {data, detector}) {
        if (file.is_dataset(group + "/image_key")) image_key = group + "/image_key";
    }
    if (!image_key.empty() && !file.exists(signal)) signal = detector + "/data";
}

void read_nexus_header(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header) {
    HeaderReader{file, groups, header}.read();
}

}  // namespace beambroker
