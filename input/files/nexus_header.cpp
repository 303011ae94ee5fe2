#include "input/files/nexus_header.hpp"

#include <functional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/nexus_fields.hpp"
#include "input/files/pixel_map_file.hpp"

namespace beambroker {
namespace {

void tolerate(const NexusFields& in, const char* what, const std::function<void()>& read) {
    try {
        read();
    } catch (const Error& error) {
        in.header.warnings.push_back(fmt::format("the master's {} is ignored: {}", what, error.what()));
    }
}

std::optional<bool> flag_at(const NexusFields& in, const char* name) {
    const auto value = in.file.number(in.field(name));
    return value ? std::optional{*value != 0} : std::nullopt;
}

std::optional<int64_t> integer_at(const NexusFields& in, const std::string& path) {
    const auto value = in.file.number(path);
    return value && std::abs(*value) < 0x1p62 ? std::optional{static_cast<int64_t>(*value)} : std::nullopt;
}

void read_names(const NexusFields& in) {
    in.header.start_date = std::chrono::system_clock::now();
    in.header.key.id = 1;
    for (const std::string& path : {in.field("data_collection_date"), in.groups.entry + "/start_time"}) {
        in.header.start_date = parse_date(in.file.text(path)).value_or(in.header.start_date);
    }
    in.header.sample_name = in.file.text(in.groups.sample + "/name");
    in.header.instrument_name = in.file.text(in.groups.instrument + "/name");
    in.header.source_name = in.file.text(in.groups.source + "/name");
    const std::string own = in.groups.entry + "/beambroker/";
    if (const auto id = in.file.values<uint64_t>(own + "series_id"); !id.empty()) in.header.key.id = id.front();
    in.header.user_data_json = in.file.text(own + "user_data");
    in.header.metadata_json = in.file.text(own + "metadata");
    in.header.other_fields_json = in.file.text(own + "other_start_fields");
    in.header.other_end_fields_json = in.file.text(own + "other_end_fields");
    in.header.arm_date = parse_date(in.file.text(own + "arm_date"));
}

void read_sample(const NexusFields& in) {
    in.header.sample_description = in.file.text(in.groups.sample + "/description");
    const std::string path = in.groups.sample + "/temperature";
    if (!in.file.is_dataset(path)) return;
    const std::optional<double> temperature = in.file.number(path);
    const std::string unit = lower_case(in.file.units(path));
    if (unit == "k" || unit == "kelvin") in.header.sample_temperature_K = temperature;
    if (temperature && (unit == "c" || unit == "degc" || unit == "celsius")) {
        in.header.sample_temperature_K = *temperature + 273.15;
    }
}

void read_nexus_detector(const NexusFields& in) {
    in.header.detector_description = in.file.text(in.field("description"));
    in.header.detector_serial_number = in.file.text(in.field("serial_number"));
    if (in.header.detector_serial_number.empty())
        in.header.detector_serial_number = in.file.text(in.field("detector_number"));
    in.header.sensor_material = in.file.text(in.field("sensor_material"));
    in.header.sensor_thickness_m = in.quantity(in.field("sensor_thickness"), "m");
    in.header.count_time_s = in.quantity(in.field("count_time"), "s");
    in.header.frame_time_s = in.quantity(in.field("frame_time"), "s");
    in.header.pixel_mask_applied = flag_at(in, "pixel_mask_applied");
    in.header.flatfield_applied = flag_at(in, "flatfield_applied");
    in.header.countrate_correction_applied = flag_at(in, "countrate_correction_applied");
    in.header.virtual_pixel_interpolation_applied = flag_at(in, "virtual_pixel_interpolation_applied");
    if (auto table = in.file.values<uint32_t>(in.field("countrate_correction_lookup_table")); !table.empty()) {
        in.header.countrate_table = share(std::move(table));
    }
    if (const std::string pairs = in.field("countrate_correction_table"); in.file.is_dataset(pairs)) {
        const h5::Dims dims = in.file.dims(pairs);
        if (dims.size() == 2 && dims[0] > 0 && dims[1] == 2)
            in.header.countrate_pairs = share(in.file.values<float>(pairs));
    }
}

void read_limits(const NexusFields& in) {
    in.header.limits.underload = integer_at(in, in.field("underload_value"));
    in.header.limits.no_data = integer_at(in, in.field("error_value"));
    for (const char* name : {"countrate_correction_count_cutoff", "saturation_value"}) {
        if (const auto value = integer_at(in, in.field(name)); value > 0) in.header.limits.saturation = value;
    }
    // A PILATUS marks gaps and bad pixels with negative values, whatever file they are in.
    if (!in.header.limits.underload &&
        lower_case(in.header.detector_description).find("pilatus") != std::string::npos) {
        in.header.limits.underload = 0;
    }
}

/// 0 if there is none. A series has one wavelength, so a scan of it has none.
double steady_value(const NexusFields& in, const std::string& path) {
    if (!in.file.is_dataset(path)) return 0;
    const double first = in.file.number(path).value_or(0);
    const bool is_spectrum = in.file.exists(path + "_weights") || in.file.exists(path + "_weight");
    if (is_spectrum || !in.file.texts(path).empty()) return first;
    for (const double value : in.file.values<double>(path)) {
        if (std::abs(value - first) > 0.01 * first) fail("{} changes from {} to {}", path, first, value);
    }
    return first;
}

/// NXmx has it in the beam, and NXsas in the monochromator.
void read_wavelength(const NexusFields& in) {
    double& wavelength_A = in.header.geometry.wavelength_A;
    const std::string entry_beam = in.groups.entry + "/beam";
    for (const std::string& path : {in.groups.beam + "/incident_wavelength", in.groups.monochromator + "/wavelength",
                                    entry_beam + "/incident_wavelength"}) {
        if (const double value = steady_value(in, path); value > 0) {
            wavelength_A = value * (in.scale(path, "angstrom") / 1e-10);
            return;
        }
    }
    for (const std::string& path :
         {in.groups.beam + "/incident_energy", entry_beam + "/incident_energy", in.groups.monochromator + "/energy"}) {
        const double value = steady_value(in, path);
        if (const double energy_eV = value * in.scale(path, value > 1000 ? "eV" : "keV"); energy_eV > 1) {
            wavelength_A = hc_eV_A / energy_eV;
            return;
        }
    }
}

template <class T>
SharedArray<T> per_pixel(const NexusFields& in, const std::string& path) {
    if (!in.file.exists(path)) return nullptr;
    h5::Dims dims = in.file.dims(path);
    if (dims.size() == 3 && dims.front() == 1) dims.erase(dims.begin());
    if (dims != h5::Dims{in.header.height, in.header.width}) fail("{} has another shape than the frames", path);
    return share(in.file.values<T>(path));
}

/// With those that NXmx adds to it as pixel_mask_2 and so on. They are read in 64 bits, because HDF5 would make
/// the bits of a negative value 0 in an unsigned type.
SharedArray<uint32_t> mask_at(const NexusFields& in, const std::string& path) {
    std::vector<uint32_t> mask;
    const std::string group = Path{path}.parent_path();
    for (const std::string& name : in.file.list(group)) {
        if (!is_pixel_mask_name(name)) continue;
        const auto bits = per_pixel<int64_t>(in, fmt::format("{}/{}", group, name));
        if (!bits) continue;
        mask.resize(bits->size());
        for (size_t i = 0; i < mask.size(); ++i) mask[i] |= static_cast<uint32_t>((*bits)[i]);
    }
    return mask.empty() ? nullptr : share(std::move(mask));
}

void read_channel(const NexusFields& in, Channel& channel) {
    const auto path = [&](const char* name) {
        const std::string own = fmt::format("{}/{}_channel/{}", in.groups.detector, safe_name(channel.name), name);
        return in.file.exists(own) || &channel != in.header.channels.data() ? own : in.field(name);
    };
    tolerate(in, "threshold", [&] { channel.threshold_eV = in.quantity(path("threshold_energy"), "eV"); });
    tolerate(in, "pixel mask", [&] { channel.mask = mask_at(in, path("pixel_mask")); });
    tolerate(in, "flat field", [&] { channel.flatfield = per_pixel<float>(in, path("flatfield")); });
}

void read_calibration(const NexusFields& in) {
    SeriesHeader& header = in.header;
    const PixelValues values = pixel_values_named(in.file.text(in.field("pixel_values")));
    if (values == PixelValues::counts || !jungfrau::is_stack_of_modules(header.width, header.height) ||
        header.pixel_type != PixelType::uint16)
        return;
    header.values = values;
    const std::string group = in.groups.detector + "/calibration/";
    const auto planes = [&](const char* name) -> SharedArray<float> {
        if (!in.file.exists(group + name)) return nullptr;
        if (in.file.dims(group + name) != h5::Dims{jungfrau::gains, header.height, header.width})
            fail("{}{} has another shape than the frames", group, name);
        return share(in.file.values<float>(group + name));
    };
    header.calibration = {planes("gain"), planes("pedestal"), in.file.number(group + "photon_energy").value_or(0),
                          in.file.number(group + "high_gain") == 1, in.file.number(group + "follows_drift") != 0};
}

}  // namespace

Geometry read_master_geometry(const std::string& path) {
    const h5::Lock lock;
    const h5::Reader file{path};
    const NexusGroups groups{file};
    SeriesHeader header;
    const NexusFields in{file, groups, header};
    if (!file.exists(groups.detector)) fail("it is an HDF5 file with no NXdetector");
    tolerate(in, "wavelength", [&] { read_wavelength(in); });
    read_nexus_pose(in);
    read_nexus_layout(in);
    const Geometry& geometry = header.geometry;
    if (geometry.layout != PixelLayout::flat)
        fail("its detector's pixels are not on flat panels, but \"{}\"", name_of(geometry.layout));
    if (!(geometry.pixel_x_m > 0 && geometry.pixel_y_m > 0)) fail("its detector has no pixel size");
    return geometry;
}

bool is_pixel_mask_name(std::string_view name) {
    constexpr std::string_view numbered = "pixel_mask_";
    return name == "pixel_mask" || (name.starts_with(numbered) && parse_number(name.substr(numbered.size())));
}

void read_nexus_header(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header) {
    const NexusFields in{file, groups, header};
    tolerate(in, "names and dates", [&] { read_names(in); });
    tolerate(in, "sample", [&] { read_sample(in); });
    tolerate(in, "detector's description", [&] { read_nexus_detector(in); });
    tolerate(in, "range of valid pixels", [&] { read_limits(in); });
    tolerate(in, "wavelength", [&] { read_wavelength(in); });
    tolerate(in, "detector's position", [&] { read_nexus_pose(in); });
    tolerate(in, "layout of pixels", [&] { read_nexus_layout(in); });
    tolerate(in, "calibration", [&] { read_calibration(in); });
    tolerate(in, "goniometer", [&] { read_nexus_goniometer(in); });
    for (Channel& channel : header.channels) read_channel(in, channel);
}

}  // namespace beambroker
