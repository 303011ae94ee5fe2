#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/goniometer.hpp"
#include "input/scan_json.hpp"
#include "input/stream/v2_arrays.hpp"
#include "input/stream/v2_reader.hpp"

namespace beambroker::v2 {
namespace {

using cbor::Item;

double size_of(const Item& item, double greatest) {
    const double value = item.as_number();
    if (value < 0 || value > greatest) fail("{} is not between 0 and {}", value, greatest);
    return value;
}

Vec3 vector_of(const Item& item) {
    const auto& parts = item.as_array(3);
    return {parts[0].as_number(), parts[1].as_number(), parts[2].as_number()};
}

Vec3 direction_of(const Item& item) {
    const Vec3 vector = vector_of(item);
    if (std::abs(length(vector) - 1) > 1e-3) fail("a direction must have length 1");
    return unit(vector);
}

class StartReader {
public:
    StartReader(const Item& message, const Variant& variant, SeriesHeader& header)
        : message_{message}, variant_{variant}, header_{header} {}

    void read() {
        read_size();
        read_images();
        read_channels();
        read_geometry();
        read_detector();
        field("goniometer", [&](const Item& item) { read_goniometer(item); });
        field("tomography",
              [&](const Item& item) { header_.scan_plan = read_scan_plan(nlohmann::json::parse(item.to_json())); });
        text("sample_name", header_.sample_name);
        text("instrument_name", header_.instrument_name);
        text("source_name", header_.source_name);
        field("user_data", [&](const Item& item) { header_.user_data_json = item.to_json(); });
        header_.other_fields_json = message_.others_to_json([&](std::string_view key) { return used_.contains(key); });
    }

private:
    std::string_view sent_as(std::string_view name) const {
        const auto alias = std::ranges::find(variant_.aliases, name, &Alias::in_v2);
        return alias == variant_.aliases.end() ? name : alias->sent_as;
    }

    template <class Read>
    void field(std::string_view name, const Read& read) {
        const std::string_view key = sent_as(name);
        used_.insert(key);
        if (const Item* item = message_.find(key)) tolerate(key, [&] { read(*item); });
    }

    template <class Read>
    void tolerate(std::string_view key, const Read& read) {
        try {
            read();
        } catch (const std::runtime_error& error) {
            header_.warnings.push_back(fmt::format("the start message's {} is ignored: {}", key, error.what()));
            used_.erase(key);  // so that the file still records what was sent
        }
    }

    void text(std::string_view key, std::string& value) {
        field(key, [&](const Item& item) { value = item.as_text(); });
    }

    void flag(std::string_view key, std::optional<bool>& value) {
        field(key, [&](const Item& item) { value = item.as_boolean(); });
    }

    template <class Number>
    void size(std::string_view key, Number& value, double greatest) {
        field(key, [&](const Item& item) { value = size_of(item, greatest); });
    }

    void read_size() {
        const std::string_view x = sent_as("image_size_x");
        const std::string_view y = sent_as("image_size_y");
        if (variant_.may_lack_size && (message_.find(x) == nullptr || message_.find(y) == nullptr)) return;
        used_.insert({x, y});
        const uint64_t width = message_.unsigned_at(x);
        const uint64_t height = message_.unsigned_at(y);
        check_image_size(width, height);
        header_.width = static_cast<uint32_t>(width);
        header_.height = static_cast<uint32_t>(height);
    }

    /// A small compressed array can stand for a huge one, so each is counted before it is decoded.
    void allow_for_array() {
        array_bytes_ += header_.pixel_count() * sizeof(uint32_t);
        if (array_bytes_ <= max_header_array_bytes) return;
        fail("masks and flat fields may have at most {} in all", format_bytes(max_header_array_bytes));
    }

    void read_images() {
        header_.start_date = std::chrono::system_clock::now();
        field("arm_date", [&](const Item& item) {
            const auto date = parse_date(item.as_text());
            if (!date) fail("\"{}\" is not a date", printable(item.as_text()));
            header_.arm_date = header_.start_date = *date;
        });
        field("number_of_images", [&](const Item& item) {
            const uint64_t count = item.as_unsigned();
            if (count > max_frames_per_series) fail("a series has at most {} frames", max_frames_per_series);
            if (count > 0) header_.frame_count = count;
        });
        field("image_dtype", [&](const Item& item) {
            header_.pixel_type = pixel_type_named(item.as_text());
            if (!header_.pixel_type)
                fail("\"{}\" is not float32 or an integer type of 8, 16 or 32 bits", printable(item.as_text()));
        });
        field("pixel_values", [&](const Item& item) {
            if (!jungfrau::is_stack_of_modules(header_.width, header_.height) ||
                header_.pixel_type != PixelType::uint16)
                fail("the frames are not a JUNGFRAU's modules");
            header_.values = pixel_values_named(item.as_text());
        });
        field("saturation_value", [&](const Item& item) {
            if (item.as_integer() <= 0) fail("it must be above 0");
            header_.limits.saturation = item.as_integer();
        });
        field("underload_value", [&](const Item& item) { header_.limits.underload = item.as_integer(); });
        field("error_value", [&](const Item& item) { header_.limits.no_data = item.as_integer(); });
    }

    template <class Read>
    void per_channel(std::string_view key, const Read& read) {
        field(key, [&](const Item& map) {
            const auto entries = map.entries();
            for (Channel& channel : header_.channels) {
                const bool only_one = channel.name.empty() && entries.size() == 1;
                const Item* item = only_one ? &entries.front().value : map.find(channel.name);
                if (item != nullptr) tolerate(key, [&] { read(channel, *item); });
            }
        });
    }

    void read_channels() {
        field("channels", [&](const Item& item) {
            std::vector<Channel> channels;
            std::set<std::string> names;
            if (item.as_array().size() > max_channels) fail("there are more than {}", max_channels);
            for (const Item& name : item.as_array()) {
                channels.push_back({name.as_text()});
                if (!names.insert(safe_name(channels.back().name)).second) fail("two have the same name");
            }
            header_.channels = std::move(channels);
        });
        if (header_.channels.empty()) header_.channels.emplace_back();

        const uint32_t width = header_.width;
        const uint32_t height = header_.height;
        per_channel("threshold_energy",
                    [](Channel& channel, const Item& item) { channel.threshold_eV = item.as_number(); });
        per_channel("pixel_mask", [&](Channel& channel, const Item& item) {
            allow_for_array();
            channel.mask = read_mask(item, width, height);
        });
        per_channel("flatfield", [&](Channel& channel, const Item& item) {
            allow_for_array();
            channel.flatfield = read_flatfield(item, width, height);
        });
    }

    void read_geometry() {
        Geometry& geometry = header_.geometry;
        size("pixel_size_x", geometry.pixel_x_m, 0.1);
        size("pixel_size_y", geometry.pixel_y_m, 0.1);
        size("incident_wavelength", geometry.wavelength_A, 1e4);
        field("incident_energy", [&](const Item& item) {
            if (geometry.wavelength_A == 0 && item.as_number() > 1) geometry.wavelength_A = hc_eV_A / item.as_number();
        });

        PixelPosition center;
        double distance_m = 0;
        field("beam_center_x", [&](const Item& item) { center.x = item.as_number(); });
        field("beam_center_y", [&](const Item& item) { center.y = item.as_number(); });
        // The documents give z as +distance, and real detectors send it with either sign.
        field("detector_translation", [&](const Item& item) { distance_m = std::abs(vector_of(item).z); });
        size("detector_distance", distance_m, 1e3);
        // Half a centre is none: the geometry is then reported as not set, rather than used.
        const bool has_center = message_.find("beam_center_x") != nullptr &&
                                message_.find("beam_center_y") != nullptr && used_.contains("beam_center_x") &&
                                used_.contains("beam_center_y");
        geometry.place(has_center ? center : PixelPosition{}, distance_m);

        field("pixel_layout", [&](const Item& item) { geometry.layout = pixel_layout_named(item.as_text()); });
        field("detector_pose", [&](const Item& item) {
            Geometry posed = geometry;
            posed.corner_m = vector_of(item.at("corner"));
            posed.fast = direction_of(item.at("fast"));
            posed.slow = direction_of(item.at("slow"));
            if (std::abs(dot(posed.fast, posed.slow)) > 1e-3) fail("fast and slow are not at right angles");
            geometry = posed;
        });
        field("detector_panels", [&](const Item& item) { read_panels(item.as_array()); });
    }

    void read_panels(const std::vector<Item>& items) {
        header_.geometry.layout = PixelLayout::separate_modules;  // unless all goes well
        std::vector<Panel> panels;
        std::vector<std::string> names;
        for (const Item& item : items) {
            const auto& window = item.at("window").as_array(4);
            const auto part = [&](size_t i) { return static_cast<uint32_t>(size_of(window[i], max_image_side)); };
            panels.push_back({{part(0), part(1), part(2), part(3)},
                              vector_of(item.at("origin")),
                              vector_of(item.at("fast")),
                              vector_of(item.at("slow"))});
            names.push_back(printable(item.at("name").as_text()));
        }
        header_.geometry.set_panels(std::move(panels), std::move(names));
    }

    void read_detector() {
        text("detector_description", header_.detector_description);
        text("detector_serial_number", header_.detector_serial_number);
        text("sensor_material", header_.sensor_material);
        size("sensor_thickness", header_.sensor_thickness_m, 0.02);
        size("count_time", header_.count_time_s, 1e7);
        size("frame_time", header_.frame_time_s, 1e7);
        flag("pixel_mask_enabled", header_.pixel_mask_applied);
        flag("flatfield_enabled", header_.flatfield_applied);
        flag("countrate_correction_enabled", header_.countrate_correction_applied);
        flag("virtual_pixel_interpolation_enabled", header_.virtual_pixel_interpolation_applied);
        field("countrate_correction_lookup_table",
              [&](const Item& item) { header_.countrate_table = read_table(item); });
    }

    /// NaN is an angle that is not known.
    static std::vector<double> listed_angles(const std::vector<Item>& items) {
        std::vector<double> angles_deg;
        angles_deg.reserve(items.size());
        for (const Item& item : items) {
            angles_deg.push_back(item.kind == Item::Kind::real && std::isnan(item.real) ? item.real : item.as_number());
        }
        return angles_deg;
    }

    void read_goniometer(const Item& map) {
        std::vector<GoniometerAxis> axes;
        bool directions_given = true;
        for (const auto& [name, item] : map.entries()) {
            GoniometerAxis axis = usual_axis(valid_utf8(name));
            if (const Item* start = item.find("start")) axis.start_deg = start->as_number();
            if (const Item* increment = item.find("increment")) axis.increment_deg = increment->as_number();
            if (const Item* starts = item.find("starts")) {
                axis.starts_deg = listed_angles(starts->as_array());
                axis.ends_deg = listed_angles(item.at("ends").as_array(axis.starts_deg.size()));
            }
            if (name == "two_theta") {
                if (header_.geometry.upright()) header_.geometry.unplaced_swing_deg = axis.start_deg;
                continue;
            }
            const Item* direction = item.find("direction");
            if (direction == nullptr) direction = item.find("axis");  // as Jungfraujoch calls it
            if (direction != nullptr) axis.direction = direction_of(*direction);
            directions_given = directions_given && direction != nullptr;
            add_axis(axes, std::move(axis));
        }
        if (!directions_given) mount_as_usual(axes, header_.warnings);
        header_.goniometer = std::move(axes);
    }

    const Item& message_;
    const Variant& variant_;
    SeriesHeader& header_;
    std::set<std::string_view> used_{"type", "series_id", "series_unique_id"};
    size_t array_bytes_ = 0;
};

}  // namespace

SeriesHeader read_start(const cbor::Item& message, SeriesKey key, const Variant& variant) {
    SeriesHeader header;
    header.key = std::move(key);
    StartReader{message, variant, header}.read();
    return header;
}

}  // namespace beambroker::v2
