#include "core/chunk.hpp"

#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

#include "core/bitshuffle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/property.hpp"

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
    const Bytes expected = bit_planes(elements, width);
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

    std::vector<uint32_t> offsets(alone.blocks.size());
    std::ranges::transform(alone.blocks, offsets.begin(), &Block::offset);
    const SharedArray<uint32_t> found = find_block_offsets(chunk, format);
    CHECK((found ? *found == offsets : chunk.size() < 256 * offsets.size()));
    std::vector<uint32_t> of_another = offsets;
    of_another.back() += 1;
    std::vector<uint32_t> unordered = offsets;
    std::swap(unordered[3], unordered[4]);
    for (const std::vector<uint32_t>& kept : {offsets, of_another, unordered, {0, 7, UINT32_MAX}, {}}) {
        recall_blocks(kept, chunk, format, led);
        CHECK(std::ranges::equal(alone.blocks, led.blocks, {}, &Block::size, &Block::size));
        CHECK(std::ranges::equal(offsets, led.blocks, {}, {}, &Block::offset));
    }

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

// Properties. The reference is the format's description, with liblz4 and libzstd called directly.

struct Sample {
    Encoding encoding;
    size_t width;
    size_t block_bytes;
    Bytes elements;

    ChunkFormat format() const { return {encoding, width, elements.size()}; }
    ByteSpan tail() const {
        return ByteSpan{elements}.last(encoding == Encoding::lz4 ? 0 : elements.size() % (8 * width));
    }

    /// What each block holds before it is compressed.
    std::vector<Bytes> blocks() const {
        std::vector<Bytes> all;
        for (ByteSpan rest = ByteSpan{elements}.first(elements.size() - tail().size()); !rest.empty();) {
            const ByteSpan block = rest.first(std::min(block_bytes, rest.size()));
            all.push_back(encoding == Encoding::lz4 ? Bytes{block.begin(), block.end()} : bit_planes(block, width));
            rest = rest.subspan(block.size());
        }
        return all;
    }

    Bytes header() const {
        Bytes bytes;
        append_big_endian<uint64_t>(bytes, elements.size());
        append_big_endian(bytes, static_cast<uint32_t>(block_bytes));
        return bytes;
    }
};

/// Each encoding and width at each edge, with the rest left to chance.
void for_all_samples(const std::function<void(const Sample&)>& property) {
    for (const Encoding encoding : {Encoding::lz4, Encoding::bslz4, Encoding::bszstd}) {
        for (const size_t width : {1U, 2U, 4U}) {
            for (size_t edge = 0; edge < 9; ++edge) {
                CAPTURE(name_of(encoding), width, edge);
                check_property(6, [&] {
                    const size_t block =
                        *rc::gen::oneOf(rc::gen::just(default_block_bytes / width / 8), between<size_t>(1, 200)) * 8;
                    const std::array<size_t, 9> counts{
                        1, 7, 8, 9, 81, block - 1, block, block + 1, *between<size_t>(1, 4 * block)};
                    property({encoding, width, block * width, pick_elements(counts.at(edge), width)});
                });
            }
        }
    }
}

Bytes compressed(const Bytes& plain, Encoding encoding, int level) {
    Bytes block(2 * plain.size() + 100);
    if (encoding == Encoding::bszstd) {
        block.resize(ZSTD_compress(block.data(), block.size(), plain.data(), plain.size(), level));
        return block;
    }
    const auto compress = level % 2 == 0 ? LZ4_compress_HC : LZ4_compress_fast;
    block.resize(
        static_cast<size_t>(compress(reinterpret_cast<const char*>(plain.data()), reinterpret_cast<char*>(block.data()),
                                     static_cast<int>(plain.size()), static_cast<int>(block.size()), level)));
    return encoding == Encoding::lz4 && block.size() >= plain.size() ? plain : block;
}

Bytes decompressed(ByteSpan block, Encoding encoding, size_t size) {
    if (encoding == Encoding::lz4 && block.size() == size) return {block.begin(), block.end()};
    Bytes plain(size);
    if (encoding == Encoding::bszstd) {
        RC_ASSERT(ZSTD_decompress(plain.data(), size, block.data(), block.size()) == size);
    } else {
        RC_ASSERT(LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                                      reinterpret_cast<char*>(plain.data()), static_cast<int>(block.size()),
                                      static_cast<int>(size)) == static_cast<int>(size));
    }
    return plain;
}

TEST_CASE("what the reference libraries compress, at any level, decodes to its input") {
    ChunkDecoder decoder;  // it must carry nothing from one chunk to the next
    for_all_samples([&](const Sample& sample) {
        const int level = *between(1, 9);
        Bytes chunk = sample.header();
        for (const Bytes& plain : sample.blocks()) {
            const Bytes block = compressed(plain, sample.encoding, level);
            append_big_endian(chunk, static_cast<uint32_t>(block.size()));
            append(chunk, block);
        }
        append(chunk, sample.tail());
        Bytes decoded(sample.elements.size(), 0xAA);
        decoder.decode(chunk, sample.format(), decoded.data());
        RC_ASSERT(decoded == sample.elements);

        chunk.resize(*between<size_t>(0, chunk.size() - 1));
        RC_ASSERT_THROWS_AS(decoder.decode(chunk, sample.format(), decoded.data()), CorruptChunk);
    });
}

TEST_CASE("the reference libraries read every block that is encoded here") {
    for_all_samples([](const Sample& sample) {
        const Bytes chunk = encode_chunk(sample.elements, sample.encoding, sample.width, sample.block_bytes);
        ByteSpan rest = chunk;
        const auto take = [&](size_t size) {
            RC_ASSERT(size <= rest.size());
            return std::exchange(rest, rest.subspan(size)).first(size);
        };
        RC_ASSERT(std::ranges::equal(take(12), sample.header()));
        for (const Bytes& plain : sample.blocks()) {
            const ByteSpan block = take(load_big_endian<uint32_t>(take(4).data()));
            RC_ASSERT(decompressed(block, sample.encoding, plain.size()) == plain);
        }
        RC_ASSERT(std::ranges::equal(rest, sample.tail()));
    });
}

}  // namespace
}  // namespace beambroker::test
