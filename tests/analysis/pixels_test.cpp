#include <numeric>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("masked, error and saturated pixels are counted apart and left out of the statistics") {
    for (const PixelType type : all_pixel_types) {
        for (const Encoding encoding : {Encoding::bslz4, Encoding::bszstd, Encoding::lz4, Encoding::raw}) {
            CAPTURE(name_of(type), name_of(encoding));
            const int64_t no_data = PixelRange::of(type, {}).no_data;
            Picture picture{37, 23, type, 10};
            SeriesHeader header = picture.header();
            header.limits.saturation = 100;
            std::vector<uint32_t> mask(picture.values.size());
            mask[0] = mask[1] = mask.back() = 4;
            mask[2] = 1U << 31;  // only informs
            header.channels[0].mask = share(mask);
            picture.values[0] = 99;
            picture.values[1] = picture.at(5, 5) = picture.at(6, 5) = no_data;
            picture.at(7, 7) = 101;
            picture.at(8, 7) = 100;
            picture.at(9, 7) = is_signed(type) ? -3 : 2;

            Analyser analyser{header};
            analyser.analyse(picture.frame(0, encoding));
            CHECK(analyser.number("masked_pixels") == 3);
            CHECK(analyser.number("error_pixels") == 2);
            CHECK(analyser.number("saturated_pixels") == 1);
            CHECK(analyser.number("valid_pixels") == 37 * 23 - 6);
            CHECK(analyser.number("min_value") == picture.at(9, 7));
            CHECK(analyser.number("max_value") == 100);
            CHECK(analyser.number("pixel_sum") == 10 * (37 * 23 - 8) + 100 + picture.at(9, 7));
        }
    }
}

TEST_CASE("the statistics of 16-bit pixels are exact on both sides of every power of two, and beside gaps") {
    const PixelType type = GENERATE(PixelType::uint16, PixelType::int16);
    std::mt19937 random{1};
    for (const int64_t saturation : {0, 1, 100, 127, 128, 16'383, 16'384, 32'000}) {
        for (const int64_t top : {1, 64, 128, 129, 16'384, 16'385, 32'767}) {
            CAPTURE(saturation, top);
            Picture picture{61, 17, type};
            SeriesHeader header = picture.header();
            header.limits.saturation = saturation;
            std::vector<int64_t> valid;
            int64_t saturated = 0;
            for (int64_t& value : picture.values) {
                const bool is_gap = random() % 5 == 0;
                value = is_gap ? PixelRange::of(type, {}).no_data : top - 1 - static_cast<int64_t>(random() % 3) % top;
                if (!is_gap && value <= saturation) valid.push_back(value);
                saturated += !is_gap && value > saturation ? 1 : 0;
            }
            Analyser analyser{header, {"analysis.spots.enabled=false", "analysis.azint.enabled=false"}};
            analyser.analyse(picture.frame());
            CHECK(analyser.number("saturated_pixels") == saturated);
            REQUIRE(analyser.number("valid_pixels") == std::ssize(valid));
            if (valid.empty()) continue;
            CHECK(analyser.number("pixel_sum") == std::reduce(valid.begin(), valid.end()));
            CHECK(analyser.number("min_value") == std::ranges::min(valid));
            CHECK(analyser.number("max_value") == std::ranges::max(valid));
        }
    }
}

TEST_CASE("negative values are errors where the valid range starts at zero") {
    Picture picture{20, 10, PixelType::int32, 1};
    picture.at(1, 1) = -1;
    picture.at(2, 1) = -2;
    SeriesHeader header = picture.header();
    header.limits = {.underload = 0, .no_data = -1};
    Analyser analyser{header};
    analyser.analyse(picture.frame());
    CHECK(analyser.number("error_pixels") == 2);
    CHECK(analyser.number("min_value") == 1);
}

TEST_CASE("a no-data value inside the valid range is an error pixel for every stage") {
    Picture picture{20, 10, PixelType::int16, 1};
    picture.at(4, 4) = picture.at(5, 4) = picture.at(6, 4) = 9999;
    SeriesHeader header = picture.header();
    header.limits.no_data = 9999;
    Analyser analyser{header};
    analyser.analyse(picture.frame());
    CHECK(analyser.number("error_pixels") == 3);
    CHECK(analyser.number("max_value") == 1);
    CHECK(analyser.number("strong_pixels") == 0);
}

TEST_CASE("sums of the largest 32-bit values do not overflow") {
    const int64_t largest = 0xFFFFFFFD;
    const Picture picture{400, 300, PixelType::uint32, largest};
    Analyser analyser{
        picture.header(),
        {"analysis.azint.solid_angle=false", "analysis.azint.polarization_factor=null", "analysis.azint.bins=2"}};
    analyser.analyse(picture.frame());
    CHECK(analyser.number("pixel_sum") == largest * 400 * 300);
    CHECK(analyser.floats("az_int_profile")[0] == Approx(largest));
    CHECK(analyser.number("strong_pixels") == 0);
}

TEST_CASE("a frame with no valid pixel has no least or greatest value") {
    const Picture picture{9, 1, PixelType::uint16, 65535};
    Analyser analyser{picture.header()};
    analyser.analyse(picture.frame());
    CHECK(analyser.number("error_pixels") == 9);
    CHECK(analyser.result.values[analyser.plan->layout->find("max_value")].index() == 0);
}

TEST_CASE("a corrupt frame says so and does not touch the next") {
    const Picture picture = noisy_picture(120, 90, PixelType::uint16, 1, 3);
    Analyser analyser{picture.header()};
    analyser.analyse(picture.frame());

    Frame corrupt = picture.frame();
    Bytes chunk{corrupt.images[0].chunk.view.begin(), corrupt.images[0].chunk.view.end()};
    std::fill_n(chunk.begin() + 16, 40, 0x0F);
    corrupt.images[0].chunk = SharedBytes::from(chunk);
    const FrameResult refused = analyser.pipeline.analyse(analyser.plan, corrupt);
    CHECK(refused.outcome == Outcome::corrupt);
    CHECK(refused.values.empty());
    CHECK_MENTIONS(refused.error, "does not decode");
    CHECK(same_results(*analyser.plan, analyser.pipeline.analyse(analyser.plan, picture.frame()), analyser.result));
}

}  // namespace
}  // namespace beambroker::test
