#include <algorithm>
#include <numeric>

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "core/error.hpp"
#include "core/scan_plan.hpp"
#include "input/stream/camera_writer.hpp"
#include "input/stream/cbor_reader.hpp"
#include "input/stream/cbor_writer.hpp"
#include "input/stream/dialect.hpp"
#include "input/stream/message.hpp"
#include "input/stream/recording.hpp"
#include "tests/fuzz/targets.hpp"
#include "writer/journal.hpp"
#include "writer/series_record.hpp"

namespace beambroker::fuzz {
namespace {

using Protocol = Dialect::Protocol;

constexpr std::array encodings{Encoding::raw, Encoding::lz4, Encoding::bslz4, Encoding::bszstd};
constexpr std::string_view between_parts = "\n--part\n";

SeriesHeader full_header() {
    SeriesHeader header{.key = {7, "unique"},
                        .start_date = Date{std::chrono::hours{480'000}},
                        .frame_count = 3,
                        .width = 7,
                        .height = 5,
                        .pixel_type = PixelType::uint16,
                        .limits = {0, 60000, 65535},
                        .countrate_table = share(std::vector<uint32_t>{0, 1, 3}),
                        .countrate_pairs = share(std::vector<float>{0, 0, 1, 1.5}),
                        .goniometer = {{"omega", {-1, 0, 0}, 10, 0.1}},
                        .count_time_s = 0.009,
                        .frame_time_s = 0.01,
                        .detector_description = "EIGER2",
                        .sensor_material = "Si",
                        .sensor_thickness_m = 450e-6,
                        .pixel_mask_applied = true,
                        .user_data_json = R"({"name_pattern":"visit/crystal_$id","sample_name":"lysozyme"})"};
    for (const char* name : {"threshold_1", "threshold_2"}) {
        header.channels.push_back({name, 6000, share(std::vector<uint32_t>(35, 1)), share(std::vector<float>(35, 1))});
    }
    header.scan_plan = std::make_shared<const ScanPlan>(
        std::vector<ScanStep>{{FrameRole::flat, 1, 0, 1}, {.frames = 2, .angles_deg = {0, 0.5}}});
    header.geometry.wavelength_A = 1;
    header.geometry.pixel_x_m = header.geometry.pixel_y_m = 75e-6;
    header.geometry.place({3.5, 2.25}, 0.1);
    return header;
}

// Messages

/// Each part has memory of its own, so that the sanitizer sees a read past its end.
RawMessage split_parts(std::string_view text) {
    RawMessage message;
    for (size_t at = 0, end = 0; end != std::string_view::npos; at = end + between_parts.size()) {
        end = text.find(between_parts, at);
        const std::string_view part = text.substr(at, end - at);
        message.parts.push_back(SharedBytes::from({part.begin(), part.end()}));
    }
    return message;
}

Bytes join_parts(const RawMessage& message) {
    Bytes joined;
    for (const SharedBytes& part : message.parts) {
        if (!joined.empty()) append(joined, bytes_of(between_parts));
        append(joined, part.view);
    }
    return joined;
}

void require_json(const std::string& text) {
    require(text.empty() || nlohmann::json::accept(text), "what is passed on as JSON is valid");
}

void require_recoverable(const SeriesRecord& record) {
    const Bytes saved = encode_record(record);
    require(encode_record(must([&] { return decode_record(saved); })) == saved, "a record reads as it was written");
}

void read_stream_message(ByteSpan input) {
    const Message message = read_message(split_parts(text_of(input)));
    const auto* start = std::get_if<CameraStart>(&message);
    const auto* numbered = std::get_if<CameraFrame>(&message);
    if (const auto* header = start != nullptr ? &start->header : std::get_if<SeriesHeader>(&message)) {
        require_json(header->user_data_json);
        require_json(header->other_fields_json);
        if (header->width > 0) require_recoverable({std::make_shared<const SeriesHeader>(*header)});
        check_header(*header);
    }
    if (const auto* end = std::get_if<End>(&message)) require_json(end->other_fields_json);
    if (const auto* frame = numbered != nullptr ? &numbered->frame : std::get_if<Frame>(&message)) {
        require_json(frame->user_data_json);
        require_json(frame->other_fields_json);
        require(frame->defect.empty() || frame->images.empty(), "a frame with a defect has no pixels");
        for (const EncodedImage& image : frame->images) decode_chunk(image.chunk.view, image.format());
        if (!frame->defect.empty()) throw Error{frame->defect};
        if (numbered == nullptr) return;
        const Frame again =
            std::get<CameraFrame>(must([&] { return read_message(camera::compressed_message(*frame)); })).frame;
        require(again.id == frame->id && again.images.size() == 1 &&
                    std::ranges::equal(again.images[0].chunk.view, frame->images[0].chunk.view),
                "a camera's frame can be kept in its compressed form");
    }
}

Inputs stream_messages() {
    Inputs seeds;
    for (const Dialect dialect : {Dialect{Protocol::v2}, Dialect{Protocol::jungfraujoch}, Dialect{Protocol::v1},
                                  Dialect{Protocol::v1, Dialect::HeaderDetail::none}}) {
        SeriesHeader header = full_header();
        dialect.adapt(header);
        seeds.push_back(join_parts(dialect.start(header)));
        seeds.push_back(join_parts(dialect.end(header)));
        for (const Encoding encoding : encodings) {
            const auto chunk = SharedBytes::from(encode_chunk(some_pixels(35, 2), encoding, 2, 32));
            const EncodedImage image{"", 7, 5, PixelType::uint16, encoding, chunk};
            seeds.push_back(join_parts(dialect.image(header, {.images = {image, image}, .user_data_json = "[1]"})));
        }
    }
    // Forms that no dialect writes.
    for (const char* encoding : {">", "bs16<", "bs16>"}) {
        const std::string text = fmt::format(
            R"({{"htype":"dimage-1.0","series":1,"frame":0}}{0}{{"shape":[3,3,1],"type":"int16","encoding":"{1}"}}{0}{2})",
            between_parts, encoding, std::string(18, 'x'));
        seeds.emplace_back(text.begin(), text.end());
    }
    return seeds;
}

Inputs camera_messages() {
    const SeriesHeader header = full_header();
    Inputs seeds{join_parts(camera::start_message(header)), join_parts(camera::end_message(header))};
    const Bytes pixels = some_pixels(35, 2);
    const Bytes chunk = encode_chunk(pixels, Encoding::bslz4, 2);
    const Frame frame{.id = 1, .images = {{"", 7, 5, PixelType::uint16, Encoding::bslz4, SharedBytes::from(chunk)}}};
    for (const Protocol protocol : {Protocol::array, Protocol::chunk, Protocol::adzmq, Protocol::maxiv}) {
        seeds.push_back(join_parts(camera::image_message(protocol, header, frame)));
    }
    // Forms that no dialect writes.
    const auto add = [&](const char* fields, ByteSpan blob) {
        const std::string head = fmt::format(R"({{"htype":["array-1.0"],"frame":3,"shape":[5,7],{}}})", fields);
        append(seeds.emplace_back(head.begin(), head.end()), bytes_of(between_parts));
        append(seeds.back(), blob);
    };
    add(R"("type":"float16","endianess":"big","ndattr":{"image_key":"1","a":-nan})", pixels);
    add(R"("type":"int64")", some_pixels(35, 8));
    add(R"("type":"float64")", Bytes(size_t{35} * 8));
    add(R"("type":"int16","encoding":"bslz4","endianness":"big")", ByteSpan{chunk}.subspan(12));
    const Bytes lz4 = encode_chunk(pixels, Encoding::lz4, 2);
    add(R"("type":"int16","encoding":"lz4")", lz4);
    add(R"("type":"int16","cmpr":"s-lz4")", ByteSpan{lz4}.subspan(16));
    Bytes packed(200);
    uLongf size = packed.size();
    require(compress(packed.data(), &size, pixels.data(), pixels.size()) == Z_OK, "zlib packs a seed");
    add(R"("type":"int16","cmpr":"zlib6")", ByteSpan{packed}.first(size));
    return seeds;
}

void read_cbor(ByteSpan input) {
    require_json(cbor::parse(input).to_json());
}

Inputs cbor_items() {
    cbor::Writer out;
    out.json(R"({"a": [1, -300, 70000, 5000000000, 0.5, true, null, "é\n"], "b": {}})");
    // Indefinite lengths, a half float, tags, and keys that are not text.
    return {out.take(),
            {0x9F, 0x5F, 0x41, 1, 0x41, 2, 0xFF, 0x7F, 0x61, 'a', 0xFF, 0xF9, 0x3C, 0, 0xC6, 0xD8, 40, 0, 0xFF},
            {0xBF, 0x01, 0x02, 0x81, 0x00, 0xF7, 0xFF}};
}

// Chunks

/// The first byte gives the format, and the chunk its own size, as in HDF5's filters.
void read_chunk(ByteSpan input) {
    if (input.size() < 1 + sizeof(uint64_t)) fail("it has no size");
    const ByteSpan chunk = input.subspan(1);
    const Encoding encoding = encodings.at(input[0] % 4);
    const ChunkFormat format{encoding, size_t{1} << (input[0] / 4 % 3),
                             encoding == Encoding::raw ? chunk.size() : load_big_endian<uint64_t>(chunk.data())};
    const Bytes elements = decode_chunk(chunk, format);
    const Bytes again = encode_chunk(elements, encoding, format.element_bytes);
    require(must([&] { return decode_chunk(again, format); }) == elements, "an encoded chunk decodes");
}

Inputs chunks() {
    Inputs seeds;
    for (uint8_t format = 0; format < 12; ++format) {
        const size_t width = size_t{1} << (format / 4);
        append(seeds.emplace_back(1, format),
               encode_chunk(some_pixels(301, width), encodings.at(format % 4), width, 256));
    }
    // So many blocks that scouts are sent ahead of the walk.
    Bytes distinct(size_t{520} * 64);
    std::iota(distinct.begin(), distinct.end(), 0);
    append(seeds.emplace_back(1, 1), encode_chunk(distinct, Encoding::lz4, 1, 64));
    return seeds;
}

// Records

void read_recording(ByteSpan input) {
    const MemoryFile file{input};
    const Recording recording{{file.path()}};
    size_t bytes = 0;
    for (size_t i = 0; i < recording.size(); ++i) {
        for (const SharedBytes& part : recording.read(i).parts)
            bytes += Bytes(part.view.begin(), part.view.end()).size();
    }
    require(bytes <= input.size(), "the messages are no longer than their file");
    if (!recording.warnings().empty()) throw Error{recording.warnings().front()};
}

Inputs recordings() {
    const Bytes part = some_pixels(20, 1);
    cbor::Writer out;
    out.map(3).value("message").bytes(part).value("reason").value("stray").value("time").value("now");
    out.map(3).value("message").array(2).bytes(part).bytes(part).value("reason").null().value("time").null();
    return {out.take()};
}

void read_journal_file(ByteSpan input) {
    const Journal journal = scan_journal(MemoryFile{input}.path(), [&](const JournalFrame& frame) {
        const Bytes entries = frame_entry(frame);
        require(text_of(input).find(text_of(entries)) != std::string_view::npos, "an entry reads as written");
    });
    require(journal.valid_bytes <= input.size(), "a journal ends within its file");
    if (journal.valid_bytes < input.size()) fail("the journal is cut off");
}

/// With its checksums put right, a changed entry is still read.
void read_mended_journal(ByteSpan input) {
    Bytes mended{input.begin(), input.end()};
    for (std::span<uint8_t> rest{mended}; rest.size() > 8;) {
        const size_t length = std::min<size_t>(load_little_endian<uint32_t>(rest.data()), rest.size() - 8);
        const auto checksum = static_cast<uint32_t>(crc32_z(0, &rest[8], length));
        std::memcpy(&rest[4], &checksum, sizeof checksum);
        rest = rest.subspan(8 + length);
    }
    read_journal_file(mended);
}

Inputs journals() {
    Bytes journal = format_entry({PixelType::int16, Encoding::bszstd});
    append(journal, frame_entry({0, {{2048, 100}}, 0, 0.01}));
    append(journal, frame_entry({1, {{2148, 90}, {2238, 7}}, 0.01, 0.01, "{}"}));
    append(journal, frame_entry({2, {}, 0.02, 0.01, "", true}));
    append(journal, frame_entry({3, {{2245, 9}}, 0.03, 0.01, "", false, FrameRole::flat, 1.5}));
    append(journal, frame_entry({4,
                                 {{2254, 9}},
                                 0.04,
                                 0.01,
                                 "1",
                                 false,
                                 FrameRole::dark,
                                 2,
                                 {77},
                                 Date{std::chrono::hours{480'000}},
                                 0.05,
                                 "{}"}));
    append(journal, sealed_entry(5));
    return {journal};
}

void read_series_record(ByteSpan input) {
    const SeriesRecord record = decode_record(input);
    require_recoverable(record);
    check_header(*record.header);
}

Inputs series_records() {
    return {encode_record({std::make_shared<const SeriesHeader>(full_header()),
                           100,
                           "{}",
                           {5, 0640},
                           2,
                           "node1",
                           "{}",
                           {{1, 2}},
                           {"MX"},
                           3})};
}

}  // namespace

Target stream_target() {
    return {"stream",
            {{read_stream_message, stream_messages}, {read_cbor, cbor_items}, {read_stream_message, camera_messages}}};
}

Target chunk_target() {
    return {"chunk", {{read_chunk, chunks}}};
}

Target records_target() {
    return {"records",
            {{read_recording, recordings},
             {read_journal_file, journals},
             {read_mended_journal, journals},
             {read_series_record, series_records}}};
}

}  // namespace beambroker::fuzz
