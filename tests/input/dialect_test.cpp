#include "input/stream/dialect.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <lz4.h>

#include "input/stream/message.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/property.hpp"

namespace beambroker::test {
namespace {

using Protocol = Dialect::Protocol;
using Detail = Dialect::HeaderDetail;

Picture pick_blank() {
    return {*between(1U, 110U), *between(1U, 50U), *rc::gen::elementOf(all_pixel_types)};
}

Protocol pick_protocol() {
    return *rc::gen::element(Protocol::v1, Protocol::v1, Protocol::v2, Protocol::jungfraujoch);
}

SharedBytes text_part(std::string_view text) {
    return SharedBytes::from({text.begin(), text.end()});
}

Frame read_v1(const Picture& shape, const std::string& encoding, const Bytes& blob) {
    const std::string description = fmt::format(R"({{"shape": [{}, {}], "type": "{}", "encoding": "{}", "size": {}}})",
                                                shape.width, shape.height, name_of(shape.type), encoding, blob.size());
    return std::get<Frame>(read_message({{text_part(R"({"htype": "dimage-1.0", "series": 1, "frame": 0})"),
                                          text_part(description), SharedBytes::from(blob)}}));
}

Bytes pixels_of(const Frame& frame) {
    RC_ASSERT(frame.defect == std::string{});
    return decode_chunk(frame.images.at(0).chunk.view, frame.images.at(0).format());
}

Bytes bare_lz4(const Bytes& plain) {
    Bytes block(2 * plain.size() + 16);
    block.resize(static_cast<size_t>(
        LZ4_compress_default(reinterpret_cast<const char*>(plain.data()), reinterpret_cast<char*>(block.data()),
                             static_cast<int>(plain.size()), static_cast<int>(block.size()))));
    return block;
}

TEST_CASE("a frame of any type and encoding is read as it was sent, in every dialect") {
    check_property(300, [] {
        const Dialect dialect{pick_protocol()};
        const Picture shape = pick_blank();
        const size_t width = bytes_per_pixel(shape.type);
        const Bytes pixels = pick_elements(shape.values.size(), width);
        const Encoding encoding = *rc::gen::element(Encoding::raw, Encoding::lz4, Encoding::bslz4, Encoding::bszstd);
        SeriesHeader header = shape.header();
        header.key.id = *rc::gen::arbitrary<uint64_t>();
        dialect.adapt(header);
        const Frame sent{.id = *rc::gen::arbitrary<uint64_t>(),
                         .images = {{"", shape.width, shape.height, shape.type, encoding,
                                     SharedBytes::from(encode_chunk(pixels, encoding, width))}},
                         .start_time_s = *between(0, 1000) / 8.0,
                         .real_time_s = *between(0, 1000) / 8.0,
                         .user_data_json = *rc::gen::element<std::string>("", R"({"a":[1]})", R"("any words")")};

        const RawMessage message = dialect.image(header, sent);
        const Frame read = std::get<Frame>(read_message(message));
        RC_ASSERT(pixels_of(read) == pixels);
        RC_ASSERT(read.images[0].width == shape.width);
        RC_ASSERT(read.images[0].type == shape.type);
        RC_ASSERT(read.id == sent.id);
        RC_ASSERT(read.series.id == header.key.id);
        RC_ASSERT(read.series == std::get<End>(read_message(dialect.end(header))).key);
        RC_ASSERT(read.start_time_s == sent.start_time_s);
        RC_ASSERT(read.real_time_s == sent.real_time_s);
        RC_ASSERT(read.user_data_json == sent.user_data_json);
        const auto view = &SharedBytes::view;
        RC_ASSERT(std::ranges::equal(read.message.parts, message.parts, std::ranges::equal, view, view));
        if (dialect.protocol == Protocol::v1 && encoding == Encoding::lz4) {
            RC_ASSERT(std::ranges::equal(message.parts.at(2).view, bare_lz4(pixels)));
        }
    });
}

TEST_CASE("a header is read as it was sent, in every dialect and detail") {
    check_property(100, [] {
        const Dialect dialect{pick_protocol(), *rc::gen::element(Detail::all, Detail::basic, Detail::none)};
        SeriesHeader sent = pick_blank().header();
        sent.frame_count = *between<uint64_t>(1, max_frames_per_series);
        sent.geometry.wavelength_A = *between(1, 300) / 100.0;
        sent.count_time_s = *between(1, 1000) / 1000.0;
        sent.limits.saturation = *between<int64_t>(1, UINT32_MAX);
        sent.goniometer = {{"omega", {-1, 0, 0}, *between(-3600, 3600) / 10.0, *between(1, 100) / 100.0}};
        sent.user_data_json = R"({"sample_name":"lysozyme"})";
        std::vector<uint32_t> mask(sent.pixel_count());
        std::ranges::copy(pick_elements(mask.size(), 4), writable_bytes_of(mask).begin());
        sent.channels[0].mask = share(mask);
        sent.channels[0].flatfield = share(std::vector<float>(mask.begin(), mask.end()));
        dialect.adapt(sent);

        const SeriesHeader read = std::get<SeriesHeader>(read_message(dialect.start(sent)));
        RC_ASSERT(read.warnings == std::vector<std::string>{});
        RC_ASSERT(read.key.id == sent.key.id);
        RC_ASSERT(read.sample_name == std::string{"lysozyme"});
        const Channel arrays = dialect.detail == Detail::all ? sent.channels[0] : Channel{};
        RC_ASSERT(same_values(read.channels.at(0).mask, arrays.mask));
        RC_ASSERT(same_values(read.channels.at(0).flatfield, arrays.flatfield));
        if (dialect == Dialect{Protocol::v1, Detail::none}) {
            RC_ASSERT(read.pixel_count() == 0U);
            return;
        }
        RC_ASSERT(read.width == sent.width);
        RC_ASSERT(read.height == sent.height);
        RC_ASSERT(read.frame_count == sent.frame_count);
        RC_ASSERT(read.count_time_s == sent.count_time_s);
        RC_ASSERT(read.limits == sent.limits);
        RC_ASSERT(read.geometry.wavelength_A == sent.geometry.wavelength_A);
        RC_ASSERT(length(read.geometry.corner_m - sent.geometry.corner_m) < 1e-12);
        RC_ASSERT(read.goniometer.at(0).angle_deg(7) == sent.goniometer[0].angle_deg(7));
    });
}

TEST_CASE("V1 reads bare LZ4, a shuffle without compression, and either byte order") {
    check_property(200, [] {
        const Picture shape = pick_blank();
        const size_t width = bytes_per_pixel(shape.type);
        const Bytes pixels = pick_elements(shape.values.size(), width);
        const bool big_endian = *between(0, 1) == 1;
        Bytes blob = pixels;
        for (size_t at = 0; big_endian && at < blob.size(); at += width)
            std::ranges::reverse(std::span{blob}.subspan(at, width));

        const std::string form = *rc::gen::element<std::string>("", "lz4", fmt::format("bs{}", 8 * width));
        if (form == "lz4") blob = bare_lz4(blob);
        for (size_t at = 0; form.starts_with("bs") && at < blob.size(); at += 8192) {
            const size_t size = std::min<size_t>(8192, blob.size() - at) / (8 * width) * (8 * width);
            std::ranges::copy(bit_planes({&blob[at], size}, width), &blob[at]);
        }
        RC_ASSERT(pixels_of(read_v1(shape, form + (big_endian ? ">" : "<"), blob)) == pixels);
    });
}

TEST_CASE("a bare LZ4 block that is exactly as long as its contents is still decompressed") {
    check_property(100, [] {
        // Literals, a match, and 13 more literals. With two tokens and an offset, a match of 4 saves nothing.
        const size_t before = *between<size_t>(1, 14);
        const size_t offset = *between<size_t>(1, before);
        const Bytes literals = pick_elements(before + 13, 1);
        Bytes pixels(literals.data(), &literals[before]);
        Bytes block{static_cast<uint8_t>(before << 4)};
        append(block, pixels);
        append_little_endian(block, static_cast<uint16_t>(offset));
        block.push_back(13 << 4);
        for (int i = 0; i < 4; ++i) pixels.push_back(pixels[pixels.size() - offset]);
        append(block, ByteSpan{literals}.last(13));
        append(pixels, ByteSpan{literals}.last(13));
        RC_ASSERT(block.size() == pixels.size());

        const Picture shape{static_cast<uint32_t>(pixels.size()), 1, PixelType::uint8};
        const Frame frame = read_v1(shape, "lz4<", block);
        RC_ASSERT(pixels_of(frame) == pixels);
        RC_ASSERT(std::ranges::equal(frame.message.parts.at(2).view, block));

        block[1 + before] = static_cast<uint8_t>(before + 1);  // a match from before the start
        RC_ASSERT(read_v1(shape, "lz4<", block).defect == std::string{"its LZ4 block does not decode"});
    });
}

}  // namespace
}  // namespace beambroker::test
