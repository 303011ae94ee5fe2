#include "input/stream/v2_writer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "input/scan_json.hpp"
#include "input/stream/v2_arrays.hpp"

namespace beambroker::v2 {
namespace {

constexpr uint64_t self_described_tag = 55799;
constexpr uint64_t date_tag = 0;
constexpr uint64_t ticks_per_second = 1'000'000'000;

std::vector<double> parts_of(Vec3 vector) {
    return {vector.x, vector.y, vector.z};
}

std::string channel_name(const Channel& channel) {
    return channel.name.empty() ? "threshold_1" : channel.name;
}

void add_text(cbor::Map& map, const char* key, const std::string& text) {
    if (!text.empty()) map.add(key, text);
}

void add_seconds(cbor::Map& map, const char* key, double seconds) {
    const auto ticks = static_cast<uint64_t>(std::llround(std::clamp(seconds, 0.0, 1e9) * ticks_per_second));
    map.key(key).array(2).value(ticks).value(ticks_per_second);
}

/// A map from channel to value, of the channels that have one.
template <class Member, class Write>
void add_per_channel(cbor::Map& map, const char* key, const SeriesHeader& header, Member member, const Write& write) {
    const auto has_one = [&](const Channel& channel) { return static_cast<bool>(channel.*member); };
    const auto count = static_cast<size_t>(std::ranges::count_if(header.channels, has_one));
    if (count == 0) return;
    cbor::Writer& out = map.key(key).map(count);
    for (const Channel& channel : header.channels) {
        if (has_one(channel)) write(out.value(channel_name(channel)), *(channel.*member));
    }
}

void add_channels(cbor::Map& map, const SeriesHeader& header, Arrays arrays) {
    cbor::Writer& names = map.key("channels").array(header.channels.size());
    for (const Channel& channel : header.channels) names.value(channel_name(channel));
    add_per_channel(map, "threshold_energy", header, &Channel::threshold_eV,
                    [](cbor::Writer& out, double energy_eV) { out.value(energy_eV); });
    if (arrays == Arrays::none) return;
    add_per_channel(map, "pixel_mask", header, &Channel::mask,
                    [&](cbor::Writer& out, const auto& mask) { write_mask(out, mask, header.width, header.height); });
    if (arrays == Arrays::mask) return;
    add_per_channel(map, "flatfield", header, &Channel::flatfield, [&](cbor::Writer& out, const auto& flatfield) {
        write_flatfield(out, flatfield, header.width, header.height);
    });
    if (header.countrate_table) write_table(map.key("countrate_correction_lookup_table"), *header.countrate_table);
}

void add_panels(cbor::Map& map, const Geometry& geometry) {
    cbor::Writer& out = map.key("detector_panels").array(geometry.panels.list().size());
    for (size_t i = 0; const Panel& panel : geometry.placed_panels(0, 0)) {
        const auto [x, y, width, height] = panel.window;
        cbor::Map fields{out};
        fields.add("name", geometry.panel_name(i++));
        fields.key("window").array(4).value(x).value(y).value(width).value(height);
        fields.add("origin", parts_of(panel.origin_m))
            .add("fast", parts_of(panel.fast_m))
            .add("slow", parts_of(panel.slow_m));
    }
}

void add_geometry(cbor::Map& map, const SeriesHeader& header) {
    const Geometry& geometry = header.geometry;
    const PixelPosition center = geometry.beam_center();
    map.add("beam_center_x", center.x).add("beam_center_y", center.y);
    map.add("pixel_size_x", geometry.pixel_x_m).add("pixel_size_y", geometry.pixel_y_m);
    map.add("detector_translation",
            parts_of({center.x * geometry.pixel_x_m, center.y * geometry.pixel_y_m, geometry.distance_m()}));
    map.add("detector_distance", geometry.distance_m());
    map.add("incident_wavelength", geometry.wavelength_A);
    map.add("incident_energy", geometry.wavelength_A > 0 ? hc_eV_A / geometry.wavelength_A : 0);
    const PixelLayout layout = geometry.distortion.empty() ? geometry.layout : PixelLayout::uneven;
    if (layout != PixelLayout::flat) map.add("pixel_layout", name_of(layout));
    if (!geometry.panels.empty()) add_panels(map, geometry);
    if (!geometry.upright()) {
        cbor::Map{map.key("detector_pose")}
            .add("corner", parts_of(geometry.corner_m))
            .add("fast", parts_of(geometry.fast))
            .add("slow", parts_of(geometry.slow));
    }

    if (header.goniometer.empty() && geometry.unplaced_swing_deg == 0) return;
    cbor::Map axes{map.key("goniometer")};
    for (const GoniometerAxis& axis : header.goniometer) {
        cbor::Map fields{axes.key(axis.name)};
        fields.add("start", axis.start_deg)
            .add("increment", axis.increment_deg)
            .add("direction", parts_of(axis.direction));
        if (!axis.starts_deg.empty()) fields.add("starts", axis.starts_deg).add("ends", axis.ends_deg);
    }
    if (geometry.unplaced_swing_deg != 0) {
        cbor::Map{axes.key("two_theta")}.add("start", geometry.unplaced_swing_deg).add("increment", 0.0);
    }
}

}  // namespace

cbor::Map write_head(cbor::Writer& out, const char* type, const SeriesKey& key) {
    cbor::Map map{out.tag(self_described_tag)};
    map.add("type", type).add("series_id", key.id).add("series_unique_id", key.unique_id);
    return map;
}

cbor::Map write_start(cbor::Writer& out, const SeriesHeader& header, Arrays arrays) {
    cbor::Map map = write_head(out, "start", header.key);
    map.key("arm_date").tag(date_tag).value(format_date(header.arm_date.value_or(header.start_date)));
    map.add("number_of_images", header.frame_count.value_or(0));
    map.add("image_size_x", header.width).add("image_size_y", header.height);
    if (header.pixel_type) map.add("image_dtype", name_of(*header.pixel_type));
    // Raw words are converted before they are sent.
    if (header.values != PixelValues::counts) map.add("pixel_values", name_of(PixelValues::photons));
    map.add("saturation_value", header.limits.saturation);
    map.add("underload_value", header.limits.underload).add("error_value", header.limits.no_data);
    add_channels(map, header, arrays);
    add_geometry(map, header);
    if (header.scan_plan) map.key("tomography").json(to_json(*header.scan_plan).dump());
    map.add("count_time", header.count_time_s).add("frame_time", header.frame_time_s);
    add_text(map, "detector_description", header.detector_description);
    add_text(map, "detector_serial_number", header.detector_serial_number);
    add_text(map, "sensor_material", header.sensor_material);
    map.add("sensor_thickness", header.sensor_thickness_m);
    map.add("pixel_mask_enabled", header.pixel_mask_applied).add("flatfield_enabled", header.flatfield_applied);
    map.add("countrate_correction_enabled", header.countrate_correction_applied);
    map.add("virtual_pixel_interpolation_enabled", header.virtual_pixel_interpolation_applied);
    add_text(map, "sample_name", header.sample_name);
    add_text(map, "instrument_name", header.instrument_name);
    add_text(map, "source_name", header.source_name);
    if (!header.user_data_json.empty()) map.key("user_data").json(header.user_data_json);
    return map;
}

cbor::Map write_frame(cbor::Writer& out, const SeriesHeader& header, const Frame& frame) {
    cbor::Map map = write_head(out, "image", header.key);
    map.add("image_id", frame.id);
    map.key("series_date").tag(date_tag).value(format_date(frame.series_date.value_or(header.start_date)));
    const double start_s = frame.start_time_s.value_or(header.frame_time_s.value_or(0) * static_cast<double>(frame.id));
    const double real_s = frame.real_time_s.value_or(header.count_time_s.value_or(0));
    add_seconds(map, "start_time", start_s);
    add_seconds(map, "stop_time", frame.stop_time_s.value_or(start_s + real_s));
    add_seconds(map, "real_time", real_s);
    if (!frame.user_data_json.empty()) map.key("user_data").json(frame.user_data_json);
    map.key("data").map(frame.images.size());
    for (size_t i = 0; i < frame.images.size(); ++i) {
        write_image(out.value(channel_name(header.channels.at(i))), frame.images[i]);
    }
    return map;
}

void add_other_fields(cbor::Map& map, const std::string& fields_json) {
    constexpr size_t most_keys = 60'000;  // a Map counts them in 16 bits
    constexpr std::array own{"type",       "series_id", "series_unique_id", "image_id",  "series_date",
                             "start_time", "stop_time", "real_time",        "user_data", "data"};
    const auto fields = nlohmann::json::parse(fields_json, nullptr, false);
    if (!fields.is_object() || fields.size() > most_keys) return;
    for (const auto& [key, value] : fields.items()) {
        if (std::ranges::count(own, key) == 0) map.key(key).encoded(nlohmann::json::to_cbor(value));
    }
}

cbor::Map write_end(cbor::Writer& out, const SeriesKey& key) {
    return write_head(out, "end", key);
}

}  // namespace beambroker::v2
