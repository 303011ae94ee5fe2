#include "broker/sources/nexus_header.hpp"

#include <algorithm>
#include <functional>

#include "broker/sources/hdf5_images.hpp"
#include "broker/sources/nexus_fields.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

class HeaderReader : public NexusFields {
public:
    using NexusFields::NexusFields;

    void read() {
        tolerate("names and dates", [&] { read_names(); });
        tolerate("sample", [&] { read_sample(); });
        tolerate("detector's description", [&] { read_detector(); });
        tolerate("range of valid pixels", [&] { read_limits(); });
        tolerate("wavelength", [&] { read_wavelength(); });
        tolerate("detector's position", [&] { read_nexus_pose(*this); });
        tolerate("layout of pixels", [&] { read_nexus_layout(*this); });
        tolerate("goniometer", [&] { read_nexus_goniometer(*this); });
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
};

}  // namespace

bool is_pixel_mask_name(std::string_view name) {
    constexpr std::string_view numbered = "pixel_mask_";
    return name == "pixel_mask" || (name.starts_with(numbered) && parse_number(name.substr(numbered.size())));
}

void read_nexus_header(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header) {
    HeaderReader{file, groups, header}.read();
}

}  // namespace beambroker
