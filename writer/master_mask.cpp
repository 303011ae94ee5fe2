#include <algorithm>

#include "core/error.hpp"
#include "writer/chunk_index.hpp"
#include "writer/master_parts.hpp"

namespace beambroker {
namespace {

uint64_t mask_bytes(const SeriesHeader& header) {
    return header.pixel_count() * sizeof(uint32_t);
}

/// Where the mask's layout message awaits the address of its values.
size_t find_address_slot(ByteSpan image, const SeriesHeader& header) {
    Bytes message{3, 1};  // version, "contiguous"
    const size_t address_offset = message.size();
    append_little_endian(message, ~uint64_t{0});
    append_little_endian(message, mask_bytes(header));
    const size_t at = text_of(image).find(text_of(message));
    if (at == std::string_view::npos) fail("this HDF5 library lays out datasets in an unknown way");
    return at + address_offset;
}

/// Neggia heeds only bits 0 to 4 and Durin 0 to 7, so neither would see the user's bit 8.
uint32_t as_xds_sees_it(uint32_t value) {
    constexpr uint32_t heeded_bits = 0x1F;
    constexpr uint32_t dead_bit = 1U << 1;
    return is_masked(value) && (value & heeded_bits) == 0 ? value | dead_bit : value;
}

void write_values(const File& file, uint64_t address, std::span<const uint32_t> mask) {
    constexpr size_t piece_pixels = size_t{1} << 16;
    std::vector<uint32_t> stored;
    for (size_t first = 0; first < mask.size(); first += piece_pixels) {
        const auto piece = mask.subspan(first, std::min(piece_pixels, mask.size() - first));
        if (std::ranges::all_of(piece, [](uint32_t value) { return value == 0; })) continue;
        stored.resize(piece.size());
        std::ranges::transform(piece, stored.begin(), as_xds_sees_it);
        file.write_at(address + first * sizeof(uint32_t), bytes_of(stored));
    }
}

}  // namespace

void declare_mask(const h5::Node& detector, const SeriesHeader& header) {
    detector.dataset("pixel_mask", h5::type_of<uint32_t>(), h5::make_space({header.height, header.width}));
}

void write_with_mask(const File& file, Bytes image, const SeriesHeader& header) {
    const uint64_t address = image.size();
    const uint64_t end = address + mask_bytes(header);
    set_address(image, find_address_slot(image, header), address);
    set_file_size(image, end);
    file.write_at(0, image);
    if (const auto& mask = header.channels.front().mask) write_values(file, address, *mask);
    file.truncate(end);
}

}  // namespace beambroker
