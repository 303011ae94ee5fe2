#include "core/series.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beambroker {

void check_image_size(uint64_t width, uint64_t height) {
    if (width == 0 || height == 0 || width > max_image_side || height > max_image_side ||
        width * height > max_image_pixels) {
        fail("an image of {} x {} pixels is outside the limits (1 to {} a side, {} in all)", width, height,
             max_image_side, max_image_pixels);
    }
}

size_t SeriesHeader::footprint() const {
    const auto bytes = [](const auto& array) { return array ? bytes_of(*array).size() : 0; };
    size_t total = bytes(countrate_table) + bytes(countrate_pairs) + user_data_json.size() + metadata_json.size() +
                   other_fields_json.size() + other_end_fields_json.size();
    for (const Channel& channel : channels) total += bytes(channel.mask) + bytes(channel.flatfield);
    return total;
}

Motion motion_of(const SeriesHeader& header) {
    const auto turning =
        std::ranges::count_if(header.goniometer, [](const GoniometerAxis& axis) { return axis.increment_deg != 0; });
    if (turning == 0) return Motion::stills;
    return turning == 1 ? Motion::rotation : Motion::several_axes;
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
