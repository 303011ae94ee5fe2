#include "core/series.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"

namespace beambroker {

void check_image_size(uint64_t width, uint64_t height) {
    if (width == 0 || height == 0 || width > max_image_side || height > max_image_side ||
        width * height > max_image_pixels) {
        fail("an image of {} x {} pixels is outside the limits (1 to {} a side, {} in all)", width, height,
             max_image_side, max_image_pixels);
    }
}

const char* name_of(PixelValues values) {
    constexpr std::array names{"counts", "raw_words", "photons"};
    return names.at(static_cast<size_t>(values));
}

PixelValues pixel_values_named(std::string_view name) {
    for (const PixelValues values : {PixelValues::raw_words, PixelValues::photons}) {
        if (name == name_of(values)) return values;
    }
    return PixelValues::counts;
}

double GoniometerAxis::angle_deg(uint64_t frame) const {
    if (starts_deg.empty()) return start_deg + increment_deg * static_cast<double>(frame);
    return frame < starts_deg.size() ? starts_deg[frame] : std::numeric_limits<double>::quiet_NaN();
}

double GoniometerAxis::end_deg(uint64_t frame) const {
    return frame < ends_deg.size() ? ends_deg[frame] : angle_deg(frame) + increment_deg;
}

bool GoniometerAxis::is_even() const {
    constexpr double jitter_at_rest_deg = 0.02;
    const double tolerance_deg = increment_deg == 0 ? jitter_at_rest_deg : 0.1 * std::abs(increment_deg);
    for (size_t frame = 0; frame < starts_deg.size(); ++frame) {
        const double even_deg = start_deg + increment_deg * static_cast<double>(frame);
        const bool fits = std::abs(angle_deg(frame) - even_deg) <= tolerance_deg &&
                          std::abs(end_deg(frame) - angle_deg(frame) - increment_deg) <= tolerance_deg;
        if (!fits) return false;
    }
    return true;
}

size_t SeriesHeader::footprint() const {
    const auto bytes = [](const auto& array) { return array ? bytes_of(*array).size() : 0; };
    size_t total = bytes(countrate_table) + bytes(countrate_pairs) + user_data_json.size() + metadata_json.size() +
                   other_fields_json.size() + other_end_fields_json.size();
    for (const Channel& channel : channels) total += bytes(channel.mask) + bytes(channel.flatfield);
    for (const GoniometerAxis& axis : goniometer) total += 2 * bytes_of(axis.starts_deg).size();
    return total;
}

void SeriesHeader::leave_out(const NegativeMarks& marks) {
    if (marks.all) limits.underload = 0;
    if (marks.pixels.empty()) return;
    std::vector<uint32_t> mask = channels.front().mask ? *channels.front().mask : std::vector<uint32_t>(pixel_count());
    for (const auto& [first, last] : marks.pixels) {
        for (uint64_t i = first; i <= last; ++i) mask.at(i) |= 1U;  // a gap, as NXmx has it
    }
    channels.front().mask = share(std::move(mask));
}

Motion motion_of(const SeriesHeader& header) {
    const auto turning =
        std::ranges::count_if(header.goniometer, [](const GoniometerAxis& axis) { return axis.increment_deg != 0; });
    if (turning == 0) return Motion::stills;
    if (turning > 1) return Motion::several_axes;
    return std::ranges::all_of(header.goniometer, &GoniometerAxis::is_even) ? Motion::rotation : Motion::uneven;
}

Scan scan_of(const SeriesHeader& header) {
    const auto& axes = header.goniometer;
    auto axis = std::ranges::find_if(axes, [](const GoniometerAxis& one) { return one.increment_deg != 0; });
    if (axis == axes.end()) return {};
    Scan scan{unit(axis->direction), radians(axis->start_deg), radians(axis->increment_deg)};
    while (axis != axes.begin()) {
        --axis;
        scan.axis = rotate(scan.axis, axis->direction, radians(axis->start_deg));
    }
    return scan;
}

}  // namespace beambroker
