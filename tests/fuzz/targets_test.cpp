#include "tests/fuzz/targets.hpp"

#include <random>

#include "input/stream/cbor_writer.hpp"
#include "input/stream/message.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/session.hpp"
#include "writer/series_record.hpp"

namespace beambroker::fuzz {
namespace {

/// The first byte stays, since it chooses the parser.
Bytes mutated(Bytes input, std::mt19937_64& random) {
    constexpr std::string_view telling = "\x01\x7F\x80\xFF-.019e\"\n";
    for (size_t changes = 1 + random() % 3; changes > 0 && input.size() > 1; --changes) {
        const size_t at = 1 + random() % (input.size() - 1);
        const auto first = input.begin() + static_cast<ptrdiff_t>(at);
        const Bytes run(first, first + static_cast<ptrdiff_t>(std::min<size_t>(1 + random() % 16, input.size() - at)));
        switch (random() % 8) {
            case 0: input.erase(first, input.end()); break;
            case 1: input.erase(first, first + std::ssize(run)); break;
            case 2: input.insert(first, run.begin(), run.end()); break;
            case 3: *first = static_cast<uint8_t>(random()); break;
            case 4:
            case 5: *first = static_cast<uint8_t>(telling[random() % telling.size()]); break;
            default: *first ^= static_cast<uint8_t>(1U << random() % 8);
        }
    }
    return {input.begin(), input.end()};  // with no spare room, which would hide a read past the end
}

TEST_CASE("every fuzz target accepts its seeds, and accepts or refuses their mutations") {
    constexpr size_t mutations = 400;
    for (const Target& target : targets()) {
        CAPTURE(target.name, test::test_seed());
        const Inputs seeds = target.seeds();
        for (size_t seed = 0; seed < seeds.size(); ++seed) {
            const std::string refusal = target.refusal_of(seeds[seed]);
            CAPTURE(seed, refusal);
            CHECK(refusal.empty());
        }
        std::mt19937_64 random{test::test_seed()};
        size_t refused = 0;
        for (size_t mutation = 0; mutation < mutations; ++mutation) {
            const Bytes input = mutated(seeds[mutation % seeds.size()], random);
            CAPTURE(mutation, text_of(input));
            REQUIRE_NOTHROW(refused += target.refusal_of(input).empty() ? 0 : 1);
        }
        CHECK(refused > 0);
        CHECK(refused < mutations);
    }
}

// Inputs that once broke a parser.

TEST_CASE("a damaged series record cannot overflow the stack or a number") {
    const auto error = [](const Bytes& record) { return error_of([&] { decode_record(record); }); };
    CHECK_MENTIONS(error(Bytes(1'000'000, 0x81)), "nested more than 16 deep");
    CHECK_MENTIONS(error(Bytes(1'000'000, 0x7F)), "an item has no length");
    CHECK_MENTIONS(error(cbor::Writer{}.map(1).value("layout_version").value(1e300).take()), "1e+300 is out of place");
}

TEST_CASE("a date that its zone moves out of range is not read") {
    CHECK(parse_date("1970-01-01T01:00:00+01:00") == Date{});
    CHECK_FALSE(parse_date("1970-01-01T00:00:00+01:00"));
    CHECK(parse_date("2200-12-31T23:59:59Z"));
    CHECK_FALSE(parse_date("2200-12-31T23:59:59-01:00"));
}

TEST_CASE("a few bytes that claim a gigabyte are refused before it is allocated") {
    constexpr uint32_t side = 16384;
    constexpr uint32_t size = side * side * 4;
    Bytes chunk;
    append_big_endian<uint64_t>(chunk, size);
    append_big_endian(chunk, size);
    append_big_endian<uint32_t>(chunk, 1);
    chunk.push_back(0);
    for (const Encoding encoding : {Encoding::lz4, Encoding::bslz4, Encoding::bszstd}) {
        CHECK_MENTIONS(error_of([&] { decode_chunk(chunk, {encoding, 4, size}); }), "cannot decode to 1073741824");

        cbor::Writer out;
        cbor::Map start{out};
        start.add("type", "start").add("series_id", 1).add("image_size_x", side).add("image_size_y", side);
        start.key("pixel_mask").map(1).value("a").tag(40).array(2).array(2).value(side).value(side);
        out.tag(70).tag(56500).array(3).value(name_of(encoding)).value(4).bytes(chunk);
        const Message message = read_message({{SharedBytes::from(out.take())}});
        CHECK_MENTIONS(std::get<SeriesHeader>(message).warnings.at(0), "cannot decode to 1073741824");

        // The best that the libraries can really do.
        const Bytes zeros(size_t{8} << 20);
        CHECK((decode_chunk(encode_chunk(zeros, encoding, 4, zeros.size()), {encoding, 4, zeros.size()}) == zeros));
    }
}

}  // namespace
}  // namespace beambroker::fuzz
