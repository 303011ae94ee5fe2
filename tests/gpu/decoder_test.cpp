#include "gpu/decoder.hpp"

#include "gpu/bslz4.hpp"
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
        const void* image = decoder.start(chunk, format);
        decoder.confirm(chunk, format);
        stream.copy(pixels.data(), image, pixels.size());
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

void check_edges(size_t width, size_t block_bytes) {
    DeviceDecoder device;
    std::mt19937 random{static_cast<unsigned>(width + block_bytes)};
    const size_t block = block_bytes / width;
    for (const size_t count :
         {size_t{1}, size_t{7}, size_t{8}, size_t{9}, size_t{81}, block - 1, block, block + 1, 3 * block + 21}) {
        for (int kind = 0; kind < 4; ++kind) {
            CAPTURE(width, block_bytes, count, kind);
            const Bytes elements = elements_of_kind(kind, count, width, random);
            const Bytes chunk = encode_chunk(elements, Encoding::bslz4, width, block_bytes);
            REQUIRE(device.decode(chunk, {Encoding::bslz4, width, elements.size()}) == elements);
        }
    }
    CHECK(device.refusals() == 0);
}

TEST_CASE("the device decodes bitshuffle-LZ4 of every width, at the edges of groups and blocks", "[decoder]") {
    const size_t width = GENERATE(1U, 2U, 4U);
    for (const size_t block_bytes : {8 * width, size_t{1056}, size_t{8192}}) check_edges(width, block_bytes);
}

TEST_CASE("the device decodes its largest blocks", "[large-blocks]") {
    check_edges(GENERATE(1U, 2U, 4U), 49152);
}

/// An LZ4 block of random literals, one match, and more literals up to `size` decoded bytes.
Bytes block_with_match(size_t before, size_t offset, size_t length, size_t size, std::mt19937& random) {
    Bytes block;
    const auto extend = [&](size_t count) {
        if (count < 15) return;
        block.insert(block.end(), (count - 15) / 255, 255);
        block.push_back(static_cast<uint8_t>((count - 15) % 255));
    };
    const auto literals = [&](size_t count, size_t match_code) {
        block.push_back(static_cast<uint8_t>(std::min<size_t>(count, 15) << 4 | std::min<size_t>(match_code, 15)));
        extend(count);
        for (size_t i = 0; i < count; ++i) block.push_back(static_cast<uint8_t>(random()));
    };
    literals(before, length - 4);
    block.insert(block.end(), {static_cast<uint8_t>(offset), static_cast<uint8_t>(offset >> 8)});
    extend(length - 4);
    literals(size - before - length, 0);
    return block;
}

TEST_CASE("matches of any length, offset and alignment decode as on the host") {
    DeviceDecoder device;
    std::mt19937 random{GENERATE(4U)};
    constexpr uint32_t size = 2048;
    Bytes blocks;
    uint64_t total = 0;
    for (const size_t offset : {1U, 2U, 3U, 4U, 5U, 7U, 31U, 32U, 33U, 63U, 127U, 128U, 129U, 255U, 257U, 512U}) {
        for (const size_t length : {4U, 19U, 32U, 33U, 127U, 128U, 129U, 130U, 273U, 274U, 512U, 515U, 1499U}) {
            for (size_t skew = 0; skew < 4; ++skew, total += size) {
                const Bytes block = block_with_match(offset + skew, offset, length, size, random);
                append_big_endian(blocks, static_cast<uint32_t>(block.size()));
                blocks.insert(blocks.end(), block.begin(), block.end());
            }
        }
    }
    Bytes chunk;
    append_big_endian(chunk, total);
    append_big_endian(chunk, size);
    chunk.insert(chunk.end(), blocks.begin(), blocks.end());
    const ChunkFormat format{Encoding::bslz4, 2, total};
    CHECK((device.decode(chunk, format) == decode_chunk(chunk, format)));
    CHECK(device.refusals() == 0);
}

TEST_CASE("a chunk is decoded from pinned memory as from any other, however many pieces it is uploaded in",
          "[large-chunk]") {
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

/// Overwrites a few bytes. Now and then it also takes some out of the first block, and corrects that block's length.
Bytes damaged(Bytes chunk, size_t trial, std::mt19937& random) {
    constexpr size_t length_at = 12;
    constexpr size_t block_at = 16;
    if (trial % 11 == 10) {
        const size_t length = load_big_endian<uint32_t>(&chunk[length_at]);
        const size_t kept = 1 + random() % (length - 1);
        Bytes shorter{chunk.data(), &chunk[length_at]};
        append_big_endian(shorter, static_cast<uint32_t>(kept));
        append(shorter, ByteSpan{chunk}.subspan(block_at, kept));
        append(shorter, ByteSpan{chunk}.subspan(block_at + length));
        chunk = shorter;
    }
    for (size_t i = 0; i <= trial % 5; ++i) {
        chunk[block_at + random() % (chunk.size() - block_at)] = static_cast<uint8_t>(trial % 7 == 0 ? 255 : random());
    }
    return chunk;
}

/// The host refuses bad framing before the kernel is launched.
bool reaches_the_kernel(ByteSpan chunk, const ChunkFormat& format) {
    ChunkLayout layout;
    return error_of([&] { locate_blocks(chunk, format, layout); }).empty() &&
           std::ranges::max(layout.blocks, {}, &Block::size).size <= gpu::lz4_bound(layout.block_bytes);
}

/// Goes on until the kernel has had `count` damaged chunks.
void check_damaged(size_t count, unsigned seed) {
    DeviceDecoder device;
    std::mt19937 random{seed};
    size_t refused = 0;
    for (size_t trial = 0, taken = 0; taken < count; ++trial) {
        const size_t width = size_t{1} << (trial % 3);
        const Bytes elements = elements_of_kind(static_cast<int>(trial % 4), 1500, width, random);
        const ChunkFormat format{Encoding::bslz4, width, elements.size()};
        const Bytes whole = encode_chunk(elements, Encoding::bslz4, width, 1024);
        const Bytes chunk = damaged(whole, trial, random);

        Bytes from_host;
        Bytes from_device;
        const std::string host_error = error_of([&] { from_host = decode_chunk(chunk, format); });
        CAPTURE(trial);
        REQUIRE(error_of([&] { from_device = device.decode(chunk, format); }) == host_error);
        REQUIRE((from_device == from_host));
        if (trial % 10 == 0) REQUIRE((device.decode(whole, format) == elements));
        refused += host_error.empty() ? 0 : 1;
        taken += chunk != whole && reaches_the_kernel(chunk, format) ? 1 : 0;
    }
    CHECK(refused > count / 5);
    CHECK(device.refusals() > count / 15);
    CHECK_FALSE(device.fallbacks.device_lost());
    CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("on damaged chunks the device agrees with the host, and the next chunk is clean", "[damaged]") {
    check_damaged(1500, 2);
}

TEST_CASE("the device decoder takes 10000 mutated chunks", "[many-damaged]") {
    check_damaged(10'000, 5);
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
