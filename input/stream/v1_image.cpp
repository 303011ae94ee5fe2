#include "input/stream/v1_image.hpp"

#include <algorithm>

#include <lz4.h>
#include <nlohmann/json.hpp>

#include "core/bitshuffle.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/v1_names.hpp"
#include "input/stream/v1_parts.hpp"

namespace beambroker::v1 {
namespace {

struct BlobEncoding {
    Encoding encoding = Encoding::raw;
    bool only_shuffled = false;
    bool big_endian = false;
};

/// The grammar is [bs<bits>][[-]lz4][<|>]. zstd after a shuffle is an addition, so that V1 can carry all that V2 can.
BlobEncoding parse_encoding(const std::string& text, PixelType type) {
    std::string_view rest = text;
    const auto take = [&](std::string_view prefix) {
        const bool found = rest.starts_with(prefix);
        if (found) rest.remove_prefix(prefix.size());
        return found;
    };
    BlobEncoding parsed;
    const bool shuffled = take(fmt::format("bs{}", 8 * bytes_per_pixel(type)));
    take("-");
    if (take("lz4")) {
        parsed.encoding = shuffled ? Encoding::bslz4 : Encoding::lz4;
    } else if (shuffled && take("zstd")) {
        parsed.encoding = Encoding::bszstd;
    } else {
        parsed.only_shuffled = shuffled;
    }
    parsed.big_endian = !take("<") && take(">");
    if (!rest.empty()) fail("\"{}\" is not an encoding of {} pixels", printable(text), name_of(type));
    return parsed;
}

SharedBytes frame_bare_block(SharedBytes& blob, size_t decoded_bytes) {
    constexpr size_t best_ratio = 255;
    if (decoded_bytes / best_ratio > blob.size() || blob.size() > LZ4_MAX_INPUT_SIZE) {
        fail("{} bytes of LZ4 cannot decode to {}", blob.size(), decoded_bytes);
    }
    Bytes chunk;
    append_big_endian<uint64_t>(chunk, decoded_bytes);
    append_big_endian(chunk, static_cast<uint32_t>(decoded_bytes));
    append_big_endian(chunk, static_cast<uint32_t>(blob.size()));
    const size_t header_bytes = chunk.size();
    append(chunk, blob.view);
    if (blob.size() != decoded_bytes) {
        SharedBytes framed = SharedBytes::from(std::move(chunk));
        blob = framed.part(framed.view.subspan(header_bytes));
        return framed;
    }
    // In a chunk, a block that is as long as its contents means one that is not compressed.
    const int size = static_cast<int>(decoded_bytes);
    if (LZ4_decompress_safe(reinterpret_cast<const char*>(blob.view.data()),
                            reinterpret_cast<char*>(&chunk[header_bytes]), size, size) != size) {
        fail("its LZ4 block does not decode");
    }
    return SharedBytes::from(std::move(chunk));
}

Bytes unshuffled(const Bytes& planes, size_t element_bytes) {
    Bytes pixels = planes;  // up to 7 elements at the end are not shuffled
    for (size_t at = 0; at < planes.size(); at += default_block_bytes) {
        const size_t count = std::min(default_block_bytes, planes.size() - at) / element_bytes / 8 * 8;
        if (count > 0) bit_unshuffle(&planes[at], &pixels[at], count, element_bytes);
    }
    return pixels;
}

/// For the forms that no HDF5 filter has, and that no detector is known to send.
void compress_anew(EncodedImage& image, const BlobEncoding& sent) {
    const size_t element_bytes = bytes_per_pixel(image.type);
    Bytes pixels = decode_chunk(image.chunk.view, image.format());
    if (sent.only_shuffled) pixels = unshuffled(pixels, element_bytes);
    for (size_t at = 0; sent.big_endian && at < pixels.size(); at += element_bytes) {
        std::ranges::reverse(std::span{pixels}.subspan(at, element_bytes));
    }
    image.encoding = Encoding::bslz4;
    image.chunk = SharedBytes::from(encode_chunk(pixels, image.encoding, element_bytes));
}

}  // namespace

EncodedImage read_image(const nlohmann::json& description, SharedBytes& blob) {
    const auto [width, height] = shape_in(description);
    check_image_size(width, height);
    const std::string type_name = text_at(description, "type");
    const std::optional<PixelType> type = pixel_type_named(type_name);
    if (!type) fail("\"{}\" is not float32 or an integer type of 8, 16 or 32 bits", printable(type_name));
    if (description.contains("size") && whole_at(description, "size") != blob.size()) {
        fail("it has {} bytes, but {} were announced", blob.size(), whole_at(description, "size"));
    }
    const BlobEncoding sent = parse_encoding(text_at(description, "encoding"), *type);
    EncodedImage image{channel_name, static_cast<uint32_t>(width), static_cast<uint32_t>(height), *type, sent.encoding,
                       blob};
    // Some simulators send LZ4 in a chunk's framing. That begins with 0, which a bare block cannot.
    if (sent.encoding == Encoding::lz4 && blob.size() > 0 && blob.view.front() != 0) {
        image.chunk = frame_bare_block(blob, image.format().decoded_bytes);
    }
    ChunkLayout layout;
    locate_blocks(image.chunk.view, image.format(), layout);
    if (sent.only_shuffled || sent.big_endian) compress_anew(image, sent);
    return image;
}

std::string encoding_text(Encoding encoding, PixelType type) {
    if (encoding == Encoding::raw) return "<";
    if (encoding == Encoding::lz4) return "lz4<";
    return fmt::format("bs{}-{}<", 8 * bytes_per_pixel(type), encoding == Encoding::bslz4 ? "lz4" : "zstd");
}

SharedBytes blob_of(const EncodedImage& image) {
    if (image.encoding != Encoding::lz4) return image.chunk;
    const Bytes pixels = decode_chunk(image.chunk.view, image.format());
    Bytes block(static_cast<size_t>(LZ4_compressBound(static_cast<int>(pixels.size()))));
    const int size =
        LZ4_compress_default(reinterpret_cast<const char*>(pixels.data()), reinterpret_cast<char*>(block.data()),
                             static_cast<int>(pixels.size()), static_cast<int>(block.size()));
    if (size <= 0) fail("LZ4 cannot compress a block of {} bytes", pixels.size());
    block.resize(static_cast<size_t>(size));
    return SharedBytes::from(std::move(block));
}

}  // namespace beambroker::v1
