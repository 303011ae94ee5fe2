#include "input/files/cbf_header.hpp"

#include <map>

#include "core/text.hpp"

namespace beambroker {
namespace {

std::vector<std::string_view> header_words(std::string_view line) {
    constexpr std::string_view separators = " \t():,=";
    std::vector<std::string_view> words;
    for (size_t at = line.find_first_not_of(separators); at != std::string_view::npos;) {
        const size_t end = line.find_first_of(separators, at);
        words.push_back(line.substr(at, end - at));
        at = line.find_first_not_of(separators, end);
    }
    return words;
}

/// 1 for a word that is no length.
double metres_in(std::string_view unit) {
    const std::map<std::string, double> lengths{{"cm", 1e-2}, {"mm", 1e-3}, {"um", 1e-6}, {"µm", 1e-6}};
    const auto found = lengths.find(lower_case(unit));
    return found == lengths.end() ? 1 : found->second;
}

class Lines {
public:
    explicit Lines(std::string_view text) {
        for (std::string_view line : split_lines(text)) {
            line = trim(line);
            if (!line.starts_with('#')) continue;
            line = trim(line.substr(1));
            if (const auto when = parse_date(line)) date = when;
            const auto words = header_words(line);
            if (words.size() > 1 && words[1] == "sensor") sensor = words[0];
            if (words.size() > 1)
                rest_.emplace(lower_case(words[0]), line.substr(line.find(words[0]) + words[0].size()));
        }
    }

    std::string_view text(std::string_view key) const {
        const auto found = rest_.find(lower_case(key));
        return found == rest_.end() ? "" : trim(found->second.substr(found->second.starts_with(':') ? 1 : 0));
    }

    /// The `index`th number on the key's line, which is scaled to metres if the word after it is another length.
    std::optional<double> number(std::string_view key, size_t index = 0) const {
        const auto words = header_words(text(key));
        for (size_t i = 0; i < words.size(); ++i) {
            const auto value = parse_number(words[i]);
            if (value && index-- == 0) return *value * (i + 1 < words.size() ? metres_in(words[i + 1]) : 1);
        }
        return std::nullopt;
    }

    std::optional<Date> date;
    std::string_view sensor;

private:
    std::map<std::string, std::string_view> rest_;
};

/// "X, CW", "X.CW +SLOW" and the like. The usual axis lies along the fast direction.
Vec3 oscillation_axis(std::string_view text) {
    const std::string name = lower_case(text);
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    const Vec3 axis = has("slow") || name.starts_with('y') ? Vec3{0, 1, 0} : Vec3{-1, 0, 0};
    return has("ccw") ? Vec3{} - axis : axis;
}

void read_detector(const Lines& lines, SeriesHeader& header) {
    const std::string_view detector = lines.text("Detector");
    const size_t serial = detector.find("S/N");
    std::string_view description = trim(detector.substr(0, serial));
    if (description.ends_with(',')) description.remove_suffix(1);
    header.detector_description = description;
    if (serial != std::string_view::npos) header.detector_serial_number = trim(detector.substr(serial + 3));
    header.sensor_material = lines.sensor == "Silicon" ? "Si" : lines.sensor;
    if (!lines.sensor.empty()) header.sensor_thickness_m = lines.number(lines.sensor);
    header.count_time_s = lines.number("Exposure_time");
    header.frame_time_s = lines.number("Exposure_period");
    header.channels.front().threshold_eV = lines.number("Threshold_setting");
    if (const auto cutoff = lines.number("Count_cutoff"); cutoff && *cutoff >= 1 && *cutoff < 0x1p32) {
        header.limits.saturation = static_cast<int64_t>(*cutoff);
    }
}

}  // namespace

void read_pilatus_header(std::string_view text, SeriesHeader& header) {
    const Lines lines{text};
    header.start_date = lines.date.value_or(std::chrono::system_clock::now());
    read_detector(lines, header);

    Geometry& geometry = header.geometry;
    geometry.wavelength_A = lines.number("Wavelength").value_or(0);
    geometry.pixel_x_m = lines.number("Pixel_size").value_or(0);
    geometry.pixel_y_m = lines.number("Pixel_size", 1).value_or(geometry.pixel_x_m);
    const auto center_y = lines.number("Beam_xy", 1);
    geometry.place(center_y ? PixelPosition{lines.number("Beam_xy").value_or(0), *center_y} : PixelPosition{},
                   lines.number("Detector_distance").value_or(0));
    geometry.unplaced_swing_deg = lines.number("Detector_2theta").value_or(0);

    if (const auto start_deg = lines.number("Start_angle")) {
        const std::string_view axis = lines.text("Oscillation_axis");
        header.goniometer.push_back({lower_case(axis) == "phi" ? "phi" : "omega", oscillation_axis(axis), *start_deg,
                                     lines.number("Angle_increment").value_or(0)});
    }
}

}  // namespace beambroker
