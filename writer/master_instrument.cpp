#include <algorithm>

#include "core/text.hpp"
#include "writer/master_parts.hpp"

namespace beambroker {
namespace {

std::string or_unknown(const std::string& text) {
    return text.empty() ? "unknown" : text;
}

void write_channel(const h5::Node& group, const Channel& channel, const SeriesHeader& header, bool with_arrays) {
    group.quantity("threshold_energy", channel.threshold_eV, "eV");
    if (with_arrays && channel.flatfield) group.array("flatfield", *channel.flatfield, {header.height, header.width});
}

void write_flag(const h5::Node& group, const char* name, std::optional<bool> flag) {
    if (flag) group.scalar(name, static_cast<int8_t>(*flag));
}

void write_range(const h5::Node& detector, const SeriesHeader& header, PixelType type) {
    // DIALS takes this for the depth that is stored, and trusts every value unless both limits are there.
    const PixelRange range = PixelRange::of(type, header.limits);
    const auto bits = static_cast<int32_t>(8 * bytes_per_pixel(type));
    // Told of 32 bits, it turns the greatest int32 into -1, which must then not be a valid value.
    if (type != PixelType::int32 || range.low >= 0) detector.scalar("bit_depth_readout", bits);
    detector.scalar("bit_depth_image", bits);
    detector.scalar("underload_value", range.low);
    detector.scalar("saturation_value", range.high);
    detector.scalar("error_value", range.no_data);
}

/// The link at the root makes the master a pedestal file.
void write_calibration(const h5::Node& detector, const SeriesHeader& header) {
    const jungfrau::Calibration& calibration = header.calibration;
    const h5::Node group = detector.group("calibration", "NXcollection");
    const h5::Dims planes{jungfrau::gains, header.height, header.width};
    if (calibration.photon_energy_keV > 0) group.quantity("photon_energy", calibration.photon_energy_keV, "keV");
    if (header.values != PixelValues::raw_words) return;
    write_flag(group, "high_gain", calibration.high_gain);
    write_flag(group, "follows_drift", calibration.follows_drift);
    if (const auto& gain = calibration.gain_ADU_per_keV)
        group.array("gain", *gain, planes).attribute("units", "ADU/keV");
    if (!calibration.pedestal_ADU) return;
    group.array("pedestal", *calibration.pedestal_ADU, planes).attribute("units", "ADU");
    group.hard_link("/pedestal", std::string{detector_path} + "/calibration/pedestal");
}

void write_detector(const h5::Node& detector, const SeriesHeader& header, const StoredSeries& stored) {
    detector.text("description", or_unknown(header.detector_description));
    if (!header.detector_serial_number.empty()) detector.text("serial_number", header.detector_serial_number);
    // NXmx requires both. A series that states neither has a warning that says so.
    const bool required = !header.from_camera && !is_tomography(header, stored);
    if (required || !header.sensor_material.empty()) {
        detector.text("sensor_material", header.sensor_material.empty() ? "Si" : header.sensor_material);
    }
    detector.quantity("sensor_thickness", required ? header.sensor_thickness_m.value_or(0) : header.sensor_thickness_m,
                      "m");
    detector.quantity("count_time", header.count_time_s, "s");
    detector.quantity("frame_time", header.frame_time_s, "s");
    write_flag(detector, "pixel_mask_applied", header.pixel_mask_applied);
    write_flag(detector, "flatfield_applied", header.flatfield_applied);
    write_flag(detector, "countrate_correction_applied", header.countrate_correction_applied);
    write_flag(detector, "virtual_pixel_interpolation_applied", header.virtual_pixel_interpolation_applied);
    if (!is_float(stored.format.type)) write_range(detector, header, stored.format.type);

    // Masks and flat fields are large, and a master without frames is about to be replaced.
    const bool with_arrays = stored.rows > 0;
    if (with_arrays) declare_mask(detector, header);
    write_channel(detector, header.channels.front(), header, with_arrays);
    for (size_t i = 1; i < header.channels.size(); ++i) {
        const Channel& channel = header.channels[i];
        const h5::Node group = detector.group(safe_name(channel.name) + "_channel", "NXdetector_channel");
        write_channel(group, channel, header, with_arrays);
        if (with_arrays && channel.mask) group.array("pixel_mask", *channel.mask, {header.height, header.width});
    }
    if (header.countrate_table) detector.array("countrate_correction_lookup_table", *header.countrate_table);

    // Where the XDS plugins look.
    const h5::Node specific = detector.group("detectorSpecific", "NXcollection");
    specific.scalar("nimages", stored.rows);
    specific.scalar("ntrigger", uint64_t{1});
    specific.scalar("x_pixels_in_detector", header.width);
    specific.scalar("y_pixels_in_detector", header.height);
    write_geometry(detector, specific, header);
    if (header.values != PixelValues::counts) specific.text("pixel_values", name_of(header.values));
    if (header.values != PixelValues::counts && with_arrays) write_calibration(detector, header);
    if (const auto& pairs = header.countrate_pairs) {
        specific.array("countrate_correction_table", *pairs, {pairs->size() / 2, 2});
    }
    if (with_arrays) specific.hard_link("pixel_mask", std::string{detector_path} + "/pixel_mask");
}

/// DIALS finds the axis that turns by its changing values, and in a single frame takes the one nearest the sample. So
/// that one goes there, with the direction that gives the sample the same orientation at every angle.
void mount_turning_axis_last(std::vector<GoniometerAxis>& axes) {
    auto axis = std::ranges::find_if(axes, [](const GoniometerAxis& one) { return one.increment_deg != 0; });
    for (; axis != axes.end() && axis + 1 != axes.end(); ++axis) {
        const GoniometerAxis& inner = *(axis + 1);
        axis->direction = rotate(axis->direction, inner.direction, -radians(inner.start_deg));
        std::iter_swap(axis, axis + 1);
    }
}

/// DIALS 3.26 fails on a scan that runs backwards unless the goniometer has several axes. A lone one is therefore
/// mounted on another that stays at 0.
std::vector<GoniometerAxis> axes_to_record(const SeriesHeader& header, uint64_t rows) {
    std::vector<GoniometerAxis> axes = header.goniometer;
    if (rows == 1 && motion_of(header) == Motion::rotation) mount_turning_axis_last(axes);
    if (axes.size() == 1 && axes.front().increment_deg < 0) {
        axes.insert(axes.begin(), {axes.front().name == "base" ? "floor" : "base", axes.front().direction});
    }
    return axes;
}

void write_sample(const h5::Node& sample, const SeriesHeader& header) {
    sample.text("name", or_unknown(header.sample_name));
    if (!header.sample_description.empty()) sample.text("description", header.sample_description);
    sample.quantity("temperature", header.sample_temperature_K, "K");
}

void write_angles(const h5::Node& list, const GoniometerAxis& axis, uint64_t rows,
                  double (GoniometerAxis::*angle_of)(uint64_t) const) {
    constexpr uint64_t stretch = 65536;
    std::vector<double> angles_deg;
    for (uint64_t first = 0; first < rows; first += stretch) {
        angles_deg.resize(std::min(stretch, rows - first));
        for (uint64_t row = first; double& angle_deg : angles_deg) angle_deg = (axis.*angle_of)(row++);
        list.write_stretch(first, angles_deg.size(), h5::type_of<double>(), angles_deg.data());
    }
}

}  // namespace

void write_experiment(const h5::Node& entry, const SeriesHeader& header, const StoredSeries& stored) {
    entry.group("source", "NXsource").text("name", or_unknown(header.source_name));
    const h5::Node instrument = entry.group("instrument", "NXinstrument");
    instrument.text("name", or_unknown(header.instrument_name));
    instrument.group("beam", "NXbeam").quantity("incident_wavelength", header.geometry.wavelength_A, "angstrom");
    write_detector(instrument.group("detector", "NXdetector"), header, stored);
    write_sample(entry.group("sample", "NXsample"), header);
}

// Every axis has a value for every row, even one that stands still: DIALS counts the images by it.
void write_goniometer(const h5::Node& file, const SeriesHeader& header, uint64_t rows) {
    const uint64_t length = std::max<uint64_t>(rows, 1);
    const h5::Lock lock;
    std::string depends_on = ".";
    if (!header.goniometer.empty()) {
        const h5::Node axes = file.group("/entry/sample/transformations", "NXtransformations");
        for (const GoniometerAxis& axis : axes_to_record(header, rows)) {
            const std::string name = safe_name(axis.name);
            const h5::Node starts = axes.list(name, h5::type_of<double>(), length);
            write_angles(starts, axis, length, &GoniometerAxis::angle_deg);
            describe_axis(starts, "rotation", "deg", axis.direction, depends_on);
            depends_on = "/entry/sample/transformations/" + name;
            if (axis.increment_deg == 0 && axis.ends_deg == axis.starts_deg) continue;
            const h5::Node ends = axes.list(name + "_end", h5::type_of<double>(), length);
            write_angles(ends.attribute("units", "deg"), axis, length, &GoniometerAxis::end_deg);
            if (axis.increment_deg != 0) axes.quantity(name + "_increment_set", axis.increment_deg, "deg");
        }
    }
    file.text("/entry/sample/depends_on", depends_on);
}

}  // namespace beambroker
