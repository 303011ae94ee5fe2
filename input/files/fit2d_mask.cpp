#include "core/error.hpp"
#include "core/series.hpp"
#include "input/files/formats.hpp"

namespace beambroker {

bool is_fit2d_mask(ByteSpan file) {
    // Each letter is the first byte of a 32-bit word.
    return file.size() >= 16 && file[0] == 'M' && file[4] == 'A' && file[8] == 'S' && file[12] == 'K';
}

NumberArray read_fit2d_mask(ByteSpan file) {
    constexpr size_t header_bytes = 1024;
    if (file.size() < header_bytes) fail("the file is cut off within its header");
    const auto width = load_little_endian<uint32_t>(&file[16]);
    const auto height = load_little_endian<uint32_t>(&file[20]);
    check_image_size(width, height);

    // A bit for each pixel, the lowest first. Each row fills whole 32-bit words.
    const size_t row_bytes = (size_t{width} + 31) / 32 * 4;
    const ByteSpan bits = file.subspan(header_bytes);
    if (bits.size() < row_bytes * height) {
        fail("the file is cut off: it has {} of its {} bytes of pixels", bits.size(), row_bytes * height);
    }
    NumberArray mask{width, height, {}, Bytes(size_t{width} * height)};
    for (size_t y = 0; y < height; ++y) {
        for (size_t x = 0; x < width; ++x) mask.values[y * width + x] = bits[y * row_bytes + x / 8] >> (x % 8) & 1;
    }
    return mask;
}

}  // namespace beambroker
