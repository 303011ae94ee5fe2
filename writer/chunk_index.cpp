#include "writer/chunk_index.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr uint64_t undefined_address = ~uint64_t{0};
constexpr size_t max_children = 64;   // twice the K that a version 0 superblock implies for chunk trees
constexpr size_t key_dimensions = 4;  // row, y, x, and one for the element
constexpr size_t key_bytes = 8 + 8 * key_dimensions;
constexpr size_t node_bytes = 24 + (max_children + 1) * key_bytes + max_children * 8;

/// A chunk, or a node of the level below. Its key is that of its first chunk.
struct Child {
    uint64_t first_row;
    uint32_t chunk_bytes;
    uint64_t address;
};

void append_key(Bytes& out, const Child& child) {
    append_little_endian(out, child.chunk_bytes);
    append_little_endian(out, uint32_t{0});  // no filter was skipped
    append_little_endian(out, child.first_row);
    out.resize(out.size() + 8 * (key_dimensions - 1));
}

}  // namespace

ChunkIndex build_chunk_index(std::span<const Extent> rows, uint64_t address) {
    std::vector<Child> children;
    children.reserve(rows.size());
    for (const Extent& chunk : rows)
        children.push_back({children.size(), static_cast<uint32_t>(chunk.size), chunk.offset});
    const Child past_end{rows.size(), 0, 0};

    ChunkIndex index{{}, undefined_address};
    for (uint8_t level = 0; !children.empty(); ++level) {
        std::vector<Child> parents;
        for (size_t first = 0; first < children.size(); first += max_children) {
            const size_t end = std::min(first + max_children, children.size());
            const size_t start = index.nodes.size();
            const uint64_t here = address + start;
            append(index.nodes, bytes_of("TREE"));
            append_little_endian(index.nodes, uint8_t{1});  // a tree of chunks
            append_little_endian(index.nodes, level);
            append_little_endian(index.nodes, static_cast<uint16_t>(end - first));
            append_little_endian(index.nodes, first == 0 ? undefined_address : here - node_bytes);
            append_little_endian(index.nodes, end == children.size() ? undefined_address : here + node_bytes);
            for (size_t i = first; i < end; ++i) {
                append_key(index.nodes, children[i]);
                append_little_endian(index.nodes, children[i].address);
            }
            append_key(index.nodes, end < children.size() ? children[end] : past_end);
            index.nodes.resize(start + node_bytes);
            parents.push_back({children[first].first_row, children[first].chunk_bytes, here});
        }
        if (parents.size() == 1) {
            index.root_address = parents.front().address;
            break;
        }
        children = std::move(parents);
    }
    return index;
}

std::vector<size_t> find_index_slots(ByteSpan image, uint32_t height, uint32_t width, size_t element_bytes) {
    Bytes message{3, 2, key_dimensions};  // version, "chunked", rank
    const size_t address_offset = message.size();
    append_little_endian(message, undefined_address);
    for (const uint32_t side : {1U, height, width, static_cast<uint32_t>(element_bytes)}) {
        append_little_endian(message, side);
    }
    std::vector<size_t> slots;
    const std::string_view whole = text_of(image);
    for (size_t at = whole.find(text_of(message)); at != std::string_view::npos;
         at = whole.find(text_of(message), at + 1)) {
        slots.push_back(at + address_offset);
    }
    return slots;
}

void set_address(Bytes& image, size_t slot, uint64_t address) {
    std::memcpy(&image.at(slot), &address, sizeof address);
}

void set_file_size(Bytes& image, uint64_t size) {
    constexpr size_t version_offset = 8;
    constexpr size_t end_of_file_offset = 40;
    if (image.at(version_offset) != 0) fail("HDF5 wrote a superblock of version {}, not 0", image[version_offset]);
    set_address(image, end_of_file_offset, size);
}

}  // namespace beambroker
