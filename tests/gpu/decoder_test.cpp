#include "gpu/decoder.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

struct DeviceDecoder {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    gpu::Stream stream{fallbacks};
    gpu::Decoder decoder{stream};

    Bytes decode(ByteSpan chunk, const ChunkFormat& format) {
        Bytes pixels(format.decoded_bytes);
        stream.copy(pixels.data(), decoder.decode(chunk, format), pixels.size());
        stream.wait();
        return pixels;
    }
    uint64_t refusals() const { return fallbacks.count(gpu::Fallback::decode); }
};

/// From all zeros, through detector-like and periodic, to incompressible.
Bytes elements_of_kind(int kind, size_t count, size_t width, std::mt19937& random) {
    Bytes bytes(count * width);
    const size_t period = 8 * (2 + random() % 40);
    for (size_t i = 0; i < bytes.size(); ++i) {
        const auto any = static_cast<uint8_t>(random());
        if (kind == 1) bytes[i] = i % width == 0 && any < 40 ? any % 5 : 0;
        if (kind == 2) bytes[i] = i < period * width ? any : bytes[i - period * width];
        if (kind == 3) bytes[i] = any;
    }
    return bytes;
}

TEST_CASE("the device decodes bitshuffle-LZ4 of every width, at the edges of groups and blocks") {
    DeviceDecoder device;
    std::mt19937 random{GENERATE(1U)};
    for (const size_t width : {1U, 2U, 4U}) {
        for (const size_t block_bytes : {size_t{8} * width, size_t{1056}, size_t{8192}, size_t{49152}}) {
            const size_t block = block_bytes / width;
            for (const size_t count : {size_t{1}, size_t{7}, size_t{8}, size_t{9}, size_t{81}, block - 1, block,
                                       block + 1, 3 * block + 21}) {
                for (int kind = 0; kind < 4; ++kind) {
                    CAPTURE(width, block_bytes, count, kind);
                    const Bytes elements = elements_of_kind(kind, count, width, random);
                    const Bytes chunk = encode_chunk(elements, Encoding::bslz4, width, block_bytes);
                    REQUIRE(device.decode(chunk, {Encoding::bslz4, width, elements.size()}) == elements);
                }
            }
        }
    }
    CHECK(device.refusals() == 0);
}

TEST_CASE("a chunk is decoded from pinned memory as from any other, however many pieces it is uploaded in") {
    DeviceDecoder device;
    std::mt19937 random{GENERATE(3U)};
    const Bytes elements = elements_of_kind(3, 2'500'003, 2, random);
    const Bytes chunk = encode_chunk(elements, Encoding::bslz4, 2);
    const gpu::PinnedArray<uint8_t> pinned{chunk.size() + 3};
    std::ranges::copy(chunk, pinned.data() + 3);
    for (const ByteSpan source : {ByteSpan{pinned.span().subspan(3)}, ByteSpan{chunk}}) {
        CHECK((device.decode(source, {Encoding::bslz4, 2, elements.size()}) == elements));
        device.decode(encode_chunk(Bytes(elements.size()), Encoding::bslz4, 2), {Encoding::bslz4, 2, elements.size()});
    }
    CHECK(device.refusals() == 0);
}

TEST_CASE("other encodings and very large blocks take the host decoder, which is no fallback") {
    DeviceDecoder device;
    const Bytes elements = noisy_picture(301, 203, PixelType::uint16, 2, 1).bytes();
    for (const Encoding encoding : {Encoding::raw, Encoding::lz4, Encoding::bszstd, Encoding::bslz4}) {
        CHECK(device.decode(encode_chunk(elements, encoding, 2, 65536), {encoding, 2, elements.size()}) == elements);
    }
    CHECK(device.refusals() == 0);
}

TEST_CASE("on damaged chunks the device agrees with the host, and the next chunk is clean", "[damaged]") {
    DeviceDecoder device;
    std::mt19937 random{GENERATE(2U)};
    size_t refused = 0;
    for (int trial = 0; trial < 1500; ++trial) {
        const size_t width = size_t{1} << (trial % 3);
        const Bytes elements = elements_of_kind(trial % 4, 1500, width, random);
        const ChunkFormat format{Encoding::bslz4, width, elements.size()};
        Bytes chunk = encode_chunk(elements, Encoding::bslz4, width, 1024);
        for (int i = 0; i <= trial % 5; ++i)
            chunk[16 + random() % (chunk.size() - 16)] = static_cast<uint8_t>(trial % 7 == 0 ? 255 : random());

        Bytes from_host;
        Bytes from_device;
        const std::string host_error = error_of([&] { from_host = decode_chunk(chunk, format); });
        CAPTURE(trial);
        REQUIRE(error_of([&] { from_device = device.decode(chunk, format); }) == host_error);
        REQUIRE(from_device == from_host);
        refused += host_error.empty() ? 0 : 1;
    }
    CHECK(refused > 300);
    CHECK(device.refusals() > 100);
    CHECK_FALSE(device.fallbacks.device_lost());
    CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a match that starts before its block is refused") {
    DeviceDecoder device;
    // One literal, then a match of 58 bytes from two bytes back, then five literals.
    Bytes chunk{0, 0, 0, 0, 0, 0, 0, 64, 0, 0, 0, 64, 0, 0, 0, 11, 0x1F, 9, 2, 0, 39, 0x50, 1, 2, 3, 4, 5};
    const ChunkFormat format{Encoding::bslz4, 1, 64};
    CHECK_THROWS_AS(device.decode(chunk, format), CorruptChunk);
    CHECK(device.refusals() == 1);
    chunk[18] = 1;
    CHECK(device.decode(chunk, format) == decode_chunk(chunk, format));
    CHECK(device.refusals() == 1);
}

}  // namespace
}  // namespace beambroker::test
