#include <random>
#include <set>

#include "core/bucket_sort.hpp"
#include "core/geometry.hpp"
#include "core/median.hpp"
#include "core/problems.hpp"
#include "core/range_set.hpp"
#include "core/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("the median and the sort by buckets agree with the library's sort, also where many values are equal") {
    std::mt19937 random{1};
    for (const size_t count : {1U, 2U, 13U, 100U, 1001U}) {
        for (const size_t kinds : {1U, 3U, 100'000U}) {
            std::vector<size_t> values(count);
            std::ranges::generate(values, [&] { return random() % kinds; });
            std::vector<size_t> expected = values;
            std::ranges::sort(expected);
            std::vector<size_t> sorted = values;
            bucket_sort(std::span{sorted}, [&](size_t value) { return value * count / kinds; }, std::identity{});
            CHECK(sorted == expected);
            CHECK(median(values) == expected[count / 2]);
            CHECK(median(sorted) == expected[count / 2]);
        }
    }
}

TEST_CASE("a set of ranges agrees with a plain set") {
    std::mt19937 random{GENERATE(1U, 2U, 3U)};
    RangeSet ranges;
    std::set<uint64_t> plain;
    for (int i = 0; i < 150; ++i) {
        const uint64_t id = random() % 100;
        REQUIRE(ranges.insert(id) == plain.insert(id).second);
    }
    CHECK(ranges.size() == plain.size());
    CHECK(ranges.end() == *plain.rbegin() + 1);
    for (const Range& gap : ranges.gaps(120)) {
        for (uint64_t id = gap.first; id <= gap.last; ++id) REQUIRE(plain.insert(id).second);
    }
    CHECK(plain.size() == 120);
    CHECK(unite(ranges.ranges(), ranges.gaps(120)) == std::vector<Range>{{0, 119}});
}

TEST_CASE("dates are read in any zone and written in UTC") {
    const auto in_utc = [](const char* text) { return format_date(parse_date(text).value_or(Date{})); };
    CHECK(in_utc("2024-03-07T14:43:31.193+01:00") == "2024-03-07T13:43:31.193Z");
    CHECK(in_utc("2019-09-11T13:20:28.989") == "2019-09-11T13:20:28.989Z");
    CHECK(in_utc("2020-01-01T00:00:00Z") == "2020-01-01T00:00:00.000Z");
    CHECK_FALSE(parse_date("yesterday"));
    CHECK_FALSE(parse_date("2020-01-01T00:00:00 or so"));
    CHECK_FALSE(parse_date("2023-02-30T00:00:00Z"));
    CHECK_FALSE(parse_date("9999-01-01T00:00:00Z"));
    CHECK(format_date(Date{std::chrono::nanoseconds{999'999'900}}) == "1970-01-01T00:00:01.000Z");
}

TEST_CASE("text from outside is made safe for files and logs") {
    CHECK(safe_name("../a b/%c") == "___a_b__c");
    // NOLINTNEXTLINE(misc-misleading-bidirectional)
    CHECK(printable("\xC2\x9B \xE2\x80\xAE \xE2\x81\xA6 \xE2\x80\xA8 Å–µ") == "? ? ? ? Å–µ");
    CHECK(printable("a\nb\x1B[2J\xFF") == "a?b?[2J?");
    CHECK(valid_utf8("Å \xC0\x80 \xED\xA0\x80") == "Å ?? ???");
}

TEST_CASE("only a byte-order mark makes a file's text be converted") {
    CHECK(decode_text("\xFE\xFF\x21\x2B") == "\u212B");
    CHECK(decode_text("\xEF\xBB\xBF\xEF\xBB\xBF\xB5m") == "\xB5m");
    CHECK(decode_text("+/v8-a-token") == "+/v8-a-token");
    CHECK_MENTIONS(error_of([] { decode_text("\xFF\xFE\x31"); }), "not valid UTF-16");
}

TEST_CASE("the extremes of a pixel type are never valid") {
    const PixelRange eiger = PixelRange::of(PixelType::uint16, {.saturation = 2943293});
    CHECK(eiger.high == 65533);
    CHECK(eiger.no_data == 65535);
    const PixelRange jungfrau = PixelRange::of(PixelType::int16, {.saturation = 32767});
    CHECK(jungfrau.low == -32767);
    CHECK(jungfrau.high == 32766);
    CHECK(jungfrau.contains(static_cast<uint16_t>(-5)));
    CHECK(jungfrau.value(static_cast<uint16_t>(-5)) == -5);
    CHECK_FALSE(jungfrau.contains(uint16_t{0x8000}));
}

TEST_CASE("a swung-out detector keeps the beam centre and distance that it is placed at") {
    Geometry geometry{.wavelength_A = 1, .pixel_x_m = 1e-4, .pixel_y_m = 2e-4};
    CHECK_MENTIONS(geometry.defect().value_or(""), "geometry.distance_mm");
    geometry.slow = rotate(geometry.slow, {1, 0, 0}, radians(30));
    geometry.place({100, 250}, 0.2);
    CHECK(geometry.beam_center().x == Approx(100));
    CHECK(geometry.beam_center().y == Approx(250));
    CHECK(geometry.distance_m() == Approx(0.2));
    CHECK(geometry.position_m(100, 250).z == Approx(0.2 / std::cos(radians(30))));
    CHECK_FALSE(geometry.defect());
}

TEST_CASE("a warning passes by itself, and a raised problem only when it is cleared") {
    Problems problems;
    problems.warn("a", "passing");
    CHECK(problems.summary().health == Health::warning);
    problems.raise("b", "lasting");
    const Problems::Summary later = problems.summary(Clock::now() + std::chrono::hours{1});
    CHECK(later.health == Health::degraded);
    CHECK(later.lines == std::vector<std::string>{"lasting"});
    problems.clear("b");
    CHECK(problems.summary().lines == std::vector<std::string>{"passing"});
}

}  // namespace
}  // namespace beambroker::test
