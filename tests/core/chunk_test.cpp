#include "core/chunk.hpp"

#include "core/bitshuffle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

Bytes random_bytes(size_t size, unsigned seed, unsigned values) {
    std::mt19937 random{seed};
    Bytes bytes(size);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random() % values);
    return bytes;
}

TEST_CASE("a bitshuffle-LZ4 chunk worked out from the format decodes") {
    Bytes chunk{0, 0, 0, 0, 0, 0, 0, 0x12, 0, 0, 0x20, 0, 0, 0, 0, 0x12, 0xF0, 0x01, 0x85, 0x86};
    chunk.resize(chunk.size() + 14, 0x80);
    append_little_endian(chunk, uint16_t{7});
    const std::vector<uint16_t> pixels{1, 2, 3, 0, 0, 0, 0, 65535, 7};
    CHECK(text_of(decode_chunk(chunk, {Encoding::bslz4, 2, 18})) == text_of(bytes_of(pixels)));
}

TEST_CASE("shuffling puts bit k of element j at bit j of plane k") {
    const size_t width = GENERATE(1U, 2U, 4U);
    const size_t count = GENERATE(8U, 520U, 4096U);
    const Bytes elements = random_bytes(count * width, 1, 256);
    Bytes expected(elements.size());
    for (size_t j = 0; j < count; ++j) {
        for (size_t k = 0; k < 8 * width; ++k) {
            expected[k * count / 8 + j / 8] |=
                static_cast<uint8_t>((elements[j * width + k / 8] >> (k % 8) & 1) << (j % 8));
        }
    }
    Bytes planes(elements.size());
    bit_shuffle(elements.data(), planes.data(), count, width);
    CHECK(planes == expected);
    Bytes back(elements.size());
    bit_unshuffle(expected.data(), back.data(), count, width);
    CHECK(back == elements);
}

TEST_CASE("every encoding gives back its input at the edges of groups and blocks") {
    for (const Encoding encoding : {Encoding::raw, Encoding::lz4, Encoding::bslz4, Encoding::bszstd}) {
        for (const size_t width : {1U, 2U, 4U}) {
            for (const size_t count : {1U, 7U, 8U, 9U, 81U, 255U, 256U, 257U, 1000U}) {
                for (const unsigned values : {2U, 256U}) {
                    CAPTURE(name_of(encoding), width, count, values);
                    const Bytes elements = random_bytes(count * width, values, values);
                    const Bytes chunk = encode_chunk(elements, encoding, width, 256 * width);
                    CHECK(decode_chunk(chunk, {encoding, width, elements.size()}) == elements);
                }
            }
        }
    }
}

TEST_CASE("a chunk of many blocks is walked alike with a reader ahead of the walk and without") {
    const Bytes elements = random_bytes(1'000'006, 5, GENERATE(2U, 256U));
    const ChunkFormat format{Encoding::bslz4, 2, elements.size()};
    Bytes chunk = encode_chunk(elements, Encoding::bslz4, 2, 1024);
    CHECK((decode_chunk(chunk, format) == elements));

    ChunkLayout alone;
    ChunkLayout led;
    size_t read = 0;
    locate_blocks(chunk, format, alone);
    locate_blocks(chunk, format, led, [&](size_t offset) {
        CHECK(offset >= read);
        return read = offset + 10'000;
    });
    CHECK(read > led.blocks.back().offset - 4);
    CHECK(std::ranges::equal(alone.blocks, led.blocks, {}, &Block::offset, &Block::offset));

    for (const int filler : {0, 1, 255}) {
        std::fill(chunk.begin() + 5000, chunk.end(), filler);
        CHECK_THROWS_AS(locate_blocks(chunk, format, alone), CorruptChunk);
    }
}

TEST_CASE("a chunk whose framing lies is refused with the reason") {
    const Bytes elements = random_bytes(20000, 2, 4);
    Bytes chunk = encode_chunk(elements, Encoding::bslz4, 2);
    const auto error = [&] { return error_of([&] { decode_chunk(chunk, {Encoding::bslz4, 2, elements.size()}); }); };
    SECTION("cut off") {
        chunk.resize(chunk.size() - 1);
        CHECK_MENTIONS(error(), "block 2 claims");
    }
    SECTION("too long") {
        chunk.push_back(0);
        CHECK_MENTIONS(error(), "follow the chunk's last block");
    }
    SECTION("another size") {
        chunk[0] = 1;
        CHECK_MENTIONS(error(), "its shape and type need 20000");
    }
    SECTION("no block size") {
        chunk[10] = 0;
        CHECK_MENTIONS(error(), "block size");
    }
    SECTION("a block that is not LZ4") {
        std::fill_n(chunk.begin() + 16, 40, 0x0F);
        CHECK_MENTIONS(error(), "block 0 of the bslz4 chunk does not decode");
    }
}

}  // namespace
}  // namespace beambroker::test
