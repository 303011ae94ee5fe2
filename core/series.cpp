#include "core/series.hpp"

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
                   other_fields_json.size();
    for (const Channel& channel : channels) total += bytes(channel.mask) + bytes(channel.flatfield);
    return total;
}

}  // namespace beambroker
