#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/byte_offsets.hpp"
#include "input/files/cbf_header.hpp"
#include "input/files/formats.hpp"
#include "input/md5.hpp"
#include "input/unpack.hpp"

namespace beambroker {
namespace {

constexpr std::string_view binary_section = "--CIF-BINARY-FORMAT-SECTION--";
constexpr std::string_view binary_start = "\x0C\x1A\x04\xD5";

std::string mime_field(std::string_view mime, std::string_view name) {
    for (const std::string_view line : split_lines(mime)) {
        const size_t colon = line.find(':');
        if (colon != std::string_view::npos && lower_case(trim(line.substr(0, colon))) == lower_case(name)) {
            return std::string{trim(line.substr(colon + 1))};
        }
    }
    return {};
}

uint64_t mime_count(std::string_view mime, std::string_view name) {
    const auto number = parse_number(mime_field(mime, name));
    if (!number || *number < 0 || *number > 1e15) fail("the binary section has no valid {}", name);
    return static_cast<uint64_t>(*number);
}

PixelType element_type(std::string_view mime) {
    const std::string name = lower_case(mime_field(mime, "X-Binary-Element-Type"));
    for (const size_t bytes : {1U, 2U, 4U}) {
        const auto type = pixel_type_with(bytes, name.find("unsigned") == std::string::npos);
        if (type && name.find(fmt::format("signed {}-bit integer", 8 * bytes)) != std::string::npos) return *type;
    }
    fail("its elements are {}; only integers of 8, 16 and 32 bits are supported", printable(name));
}

/// Pixels are stored as differences, so one damaged byte shifts all that follow, and only the digest can tell.
void check_digest(ByteSpan data, const std::string& stated_base64) {
    if (stated_base64.empty()) return;
    constexpr size_t letters_before_padding = 22;
    const std::string found = md5_in_base64(data).substr(0, letters_before_padding);
    if (!stated_base64.starts_with(found)) fail("its pixels are damaged: they do not match its Content-MD5");
}

/// One array of pixels in the file.
struct BinarySection {
    BinarySection(std::string_view mime, ByteSpan rest) {
        if (lower_case(mime).find("x-cbf_byte_offset") == std::string::npos) {
            fail("only CBF's byte-offset compression is supported");
        }
        width = mime_count(mime, "X-Binary-Size-Fastest-Dimension");
        height = mime_count(mime, "X-Binary-Size-Second-Dimension");
        check_image_size(width, height);
        const uint64_t size = mime_count(mime, "X-Binary-Size");
        if (size > rest.size()) fail("the file is cut off: it has {} of its {} bytes of pixels", rest.size(), size);
        data = rest.first(size);
        digest = mime_field(mime, "Content-MD5");
        type = element_type(mime);
    }

    uint64_t width = 0;
    uint64_t height = 0;
    ByteSpan data;
    std::string digest;
    PixelType type = PixelType::int32;
};

/// A detector of several panels may have a section for each. They are stacked, the first on top.
class CbfFile final : public FrameSource {
public:
    explicit CbfFile(const Path& path) : bytes_{unpack(read_file(path))} {
        const std::string_view whole = text_of(bytes_);
        if (whole.empty()) fail("the file is empty");
        find_sections();
        if (sections_.empty()) {
            fail("{}", whole.starts_with("###CBF") ? "the CBF has no binary section"
                                                   : "it is neither CBF, TIFF, EDF nor HDF5");
        }
        describe_pixels();
        const std::string_view text = whole.substr(0, whole.find(binary_section));
        read_pilatus_header(text, header_);
        read_imgcif_axes(text, header_);
    }

    const SeriesHeader& header() const override { return header_; }

    Frame read(uint64_t /*id*/) override {
        const PixelType type = sections_.front().type;
        std::vector<ByteOffsets> panels;
        for (const BinarySection& section : sections_) {
            check_digest(section.data, section.digest);
            panels.emplace_back(section.data, section.width * section.height);
        }
        EncodedImage image{{}, header_.width, header_.height, type, Encoding::bslz4};
        // A block at a time, which stays in the cache.
        image.chunk = SharedBytes::from(with_pixel_bits(type, [&]<class Bits>(Bits) {
            std::array<Bits, default_block_bytes / sizeof(Bits)> block{};
            auto panel = panels.begin();
            const auto next_block = [&](size_t bytes) {
                for (auto rest = std::span<Bits>{block}.first(bytes / sizeof(Bits)); !rest.empty();) {
                    while (panel->pixels_left() == 0) ++panel;
                    const size_t count = std::min(rest.size(), panel->pixels_left());
                    panel->read(std::exchange(rest, rest.subspan(count)).first(count));
                }
                return ByteSpan{reinterpret_cast<const uint8_t*>(block.data()), bytes};
            };
            constexpr int lz4_acceleration = 4;  // a quarter quicker, for less than 1% more bytes
            return encode_chunk(image.format(), next_block, default_block_bytes, lz4_acceleration);
        }));
        Frame frame;
        frame.images.push_back(std::move(image));
        return frame;
    }

private:
    void find_sections() {
        for (ByteSpan rest = bytes_;;) {
            const std::string_view text = text_of(rest);
            const size_t section = text.find(binary_section);
            const size_t start = text.find(binary_start, section);
            if (start == std::string_view::npos) return;
            rest = rest.subspan(start + binary_start.size());
            sections_.emplace_back(text.substr(section, start - section), rest);
            rest = rest.subspan(sections_.back().data.size());
        }
    }

    void describe_pixels() {
        const BinarySection& first = sections_.front();
        uint64_t height = 0;
        for (const BinarySection& section : sections_) {
            if (section.width != first.width || section.type != first.type) {
                fail("it holds {} arrays that differ in width or type, so they are no one frame", sections_.size());
            }
            height += section.height;
        }
        check_image_size(first.width, height);
        header_ = plain_header(1, static_cast<uint32_t>(first.width), static_cast<uint32_t>(height), first.type);
        if (is_signed(first.type)) header_.limits.no_data = -1;  // -1 marks gaps and -2 bad pixels
        if (sections_.size() > 1) header_.geometry.layout = PixelLayout::separate_modules;
    }

    Bytes bytes_;
    std::vector<BinarySection> sections_;
    SeriesHeader header_;
};

}  // namespace

bool is_cbf(ByteSpan file) {
    return text_of(file).starts_with("###CBF") || text_of(file).find(binary_section) != std::string_view::npos;
}

std::unique_ptr<FrameSource> open_cbf(const Path& path) {
    return std::make_unique<CbfFile>(path);
}

std::vector<GoniometerAxis> read_cbf_goniometer(const Path& path) {
    constexpr size_t usual_header_bytes = 32768;
    const Bytes start = unpack_start(path, usual_header_bytes);
    const size_t section = text_of(start).find(binary_section);
    if (section == std::string_view::npos) return open_cbf(path)->header().goniometer;
    SeriesHeader header = plain_header(1, 1, 1, PixelType::int32);
    read_pilatus_header(text_of(start).substr(0, section), header);
    read_imgcif_axes(text_of(start).substr(0, section), header);
    return header.goniometer;
}

}  // namespace beambroker
