#include "input/stream/cbor_reader.hpp"
#include "input/stream/v2_reader.hpp"
#include "input/stream/v2_writer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

std::string as_json(const Bytes& bytes) {
    return cbor::parse(bytes).to_json();
}

std::string cbor_error(const Bytes& bytes) {
    return error_of([&] { cbor::parse(bytes); });
}

TEST_CASE("the examples of RFC 8949 decode") {
    CHECK(as_json({0x1B, 0, 0, 0, 0xE8, 0xD4, 0xA5, 0x10, 0}) == "1000000000000");
    CHECK(as_json({0x39, 0x03, 0xE7}) == "-1000");
    CHECK(as_json({0xF9, 0x3E, 0x00}) == "1.5");
    CHECK(as_json({0x62, 0x22, 0x5C}) == R"("\"\\")");
    CHECK(as_json({0x7F, 0x65, 's', 't', 'r', 'e', 'a', 0x64, 'm', 'i', 'n', 'g', 0xFF}) == R"("streaming")");
    CHECK(as_json({0xBF, 0x61, 'a', 1, 0x61, 'b', 0x9F, 2, 3, 0xFF, 0xFF}) == R"({"a":1,"b":[2,3]})");
    CHECK(as_json({0xA2, 1, 2, 3, 4}) == R"({"1":2,"3":4})");
    CHECK(as_json({0xCA, 0xF5}) == "true");
}

TEST_CASE("CBOR that is cut off, too deep or too long is refused without trusting its lengths") {
    CHECK_MENTIONS(cbor_error({}), "cut off");
    CHECK_MENTIONS(cbor_error({0x9B, 255, 255, 255, 255, 255, 255, 255, 255}), "cut off");
    CHECK_MENTIONS(cbor_error({0x5B, 255, 255, 255, 255, 255, 255, 255, 255, 0}), "cut off");
    CHECK_MENTIONS(cbor_error(Bytes(1000, 0x81)), "nested");
    CHECK_MENTIONS(cbor_error({0x01, 0x02}), "follow the end");
    CHECK_MENTIONS(cbor_error({0x81, 0xFF}), "not valid");
}

TEST_CASE("a frame's pixels are not copied out of its message") {
    const Picture picture = noisy_picture(50, 40, PixelType::int16, 1, 1);
    cbor::Writer out;
    v2::write_frame(out, picture.header(), picture.frame(3));
    const SharedBytes message = SharedBytes::from(out.take());
    const Frame frame = std::get<Frame>(v2::read_message(message));
    const EncodedImage& image = frame.images.at(0);
    CHECK(frame.id == 3);
    CHECK(image.chunk.owner == message.owner);
    CHECK(&image.chunk.view.back() == &message.view.back());
    CHECK(decode_chunk(image.chunk.view, image.format()) == picture.bytes());
}

TEST_CASE("a damaged message is an error, a warning or a flagged frame, and never worse") {
    const Picture picture = noisy_picture(12, 9, PixelType::uint16, 1, 1);
    SeriesHeader header = picture.header();
    header.channels[0].mask = share(std::vector<uint32_t>(header.pixel_count(), 1));
    header.goniometer.push_back({"omega"});
    header.user_data_json = R"({"a": [1, "b"]})";
    cbor::Writer start;
    cbor::Writer image;
    v2::write_start(start, header, v2::Arrays::all);
    v2::write_frame(image, header, picture.frame());

    std::mt19937 random{GENERATE(1U)};
    size_t refused = 0;
    for (int trial = 0; trial < 6000; ++trial) {
        Bytes bytes = (trial % 2 == 0 ? start : image).view();
        for (int i = 0; i <= trial % 3; ++i) bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
        refused += error_of([&] { v2::read_message(SharedBytes::from(bytes)); }).empty() ? 0 : 1;
    }
    CHECK(refused > 1000);
    CHECK(refused < 5000);
}

}  // namespace
}  // namespace beambroker::test
