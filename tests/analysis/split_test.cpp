#include <numeric>

#include "input/frame_source.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

Frame as_floats(const Picture& picture, float factor) {
    const int64_t no_data = PixelRange::of(picture.type, {}).no_data;
    std::vector<float> values(picture.values.size());
    std::ranges::transform(picture.values, values.begin(),
                           [&](int64_t value) { return value == no_data ? NAN : factor * static_cast<float>(value); });
    return {.images = {encode_image(bytes_of(values), picture.width, picture.height, PixelType::float32)}};
}

SeriesHeader with_floats(SeriesHeader header) {
    header.pixel_type = PixelType::float32;
    return header;
}

Picture picture_with_gap(PixelType type) {
    Picture picture = noisy_picture(203, 141, type, 9, 5);
    const PixelRange range = PixelRange::of(type, {});
    for (size_t i = 0; i < picture.values.size(); i += 37) picture.values[i] = is_signed(type) ? -3 : range.high;
    for (size_t x = 0; x < picture.width; ++x) picture.at(x, 70) = picture.at(x, 71) = range.no_data;
    return picture;
}

void check_alike(std::span<const float> found, std::span<const float> expected, float factor, double tolerance) {
    REQUIRE(found.size() == expected.size());
    for (size_t i = 0; i < found.size(); ++i) {
        CAPTURE(i);
        REQUIRE(std::isnan(found[i]) == std::isnan(expected[i]));
        if (!std::isnan(found[i])) REQUIRE(found[i] == Approx(factor * expected[i]).epsilon(tolerance).margin(1e-3));
    }
}

TEST_CASE("floats give the profiles that the same values give as integers, split or not") {
    const std::string split = GENERATE("none", "bbox", "full");
    const std::string more =
        GENERATE(R"("bins": 90)", R"("bins": 700, "sectors": 7)", R"("bins": 40, "sectors": 360, "q_max_inv_A": 0.4)",
                 R"("bins": 60, "error_model": "azimuthal", "clip": {"enabled": true, "passes": 2})");
    const PixelType type =
        more.size() < 12 ? GENERATE(PixelType::uint8, PixelType::int16, PixelType::uint16) : PixelType::int32;
    CAPTURE(split, more, type);
    const Picture picture = picture_with_gap(type);
    const std::vector<std::string> settings{"analysis.spots.enabled=false",
                                            R"(analysis.azint={"split": ")" + split + "\", " + more + '}'};
    SeriesHeader header = picture.header();
    std::vector<uint32_t> mask(header.pixel_count());
    std::fill_n(mask.begin() + 500, 300, 1);
    header.channels.front().mask = share(std::move(mask));
    Analyser integers{header, settings};
    Analyser floats{with_floats(header), settings};
    Picture earlier = noisy_picture(203, 141, type, 30, 1);
    for (size_t x = 0; x < earlier.width; ++x) earlier.at(x, 71) = earlier.at(x, 72) = PixelRange::of(type, {}).no_data;
    integers.analyse(earlier.frame());
    integers.analyse(picture.frame());
    floats.analyse(as_floats(picture, 1));
    for (const std::string kind : {"az_int_", "az_int_sectors_", "az_int_clipped_"}) {
        if (!integers.plan->layout->find_if_any(kind + "profile")) continue;
        CAPTURE(kind);
        check_alike(integers.floats(kind + "profile"), floats.floats(kind + "profile"), 1, 1e-5);
        CHECK(integers.get<std::vector<int32_t>>(kind + "count") == floats.get<std::vector<int32_t>>(kind + "count"));
        if (kind != "az_int_sectors_")
            check_alike(integers.floats(kind + "errors"), floats.floats(kind + "errors"), 1, 3e-3);
    }
}

TEST_CASE("splitting loses no pixel, at the beam or across 180 degrees, and leaves an even image even") {
    const std::string split = GENERATE("bbox", "full");
    const Picture picture{120, 90, PixelType::uint32, 4'000'000'000};
    Analyser analyser{
        picture.header(),
        {"analysis.spots.enabled=false",
         R"(analysis.azint={"bins": 300, "sectors": 12, "q_min_inv_A": 0, "two_theta_max_deg": 60, "solid_angle": false, "polarization_factor": null, "split": ")" +
             split + "\"}"}};
    analyser.analyse(picture.frame());
    for (const std::string kind : {"az_int_", "az_int_sectors_"}) {
        const auto& counts = analyser.get<std::vector<int32_t>>(kind + "count");
        CHECK(std::reduce(counts.begin(), counts.end()) == Approx(120 * 90).margin(40));
        for (size_t i = 0; i < counts.size(); ++i) {
            if (counts[i] > 0) REQUIRE(analyser.floats(kind + "profile")[i] == Approx(4e9).epsilon(1e-6));
        }
    }
    const auto& by_sector = analyser.get<std::vector<int32_t>>("az_int_sectors_count");
    for (size_t sector = 0; sector < 12; ++sector) CHECK(by_sector[sector * 300] > 0);
}

TEST_CASE("the spots are the same whether or not the profile is split, and bins far finer than pixels are refused") {
    const Picture picture = noisy_picture(203, 141, PixelType::uint16, 2, 5);
    Analyser unsplit{picture.header(), {"analysis.spots.method=adaptive", "analysis.azint.bins=80"}};
    Analyser split{picture.header(),
                   {"analysis.spots.method=adaptive", "analysis.azint.bins=80", "analysis.azint.split=bbox"}};
    unsplit.analyse(picture.frame());
    split.analyse(picture.frame());
    CHECK(split.floats("spot_x_px") == unsplit.floats("spot_x_px"));
    CHECK(split.floats("az_int_profile") != unsplit.floats("az_int_profile"));
    const Analyser fine{picture.header(), {"analysis.azint.bins=9000", "analysis.azint.split=full"}};
    CHECK_MENTIONS(fine.plan->warnings.at(0), "lower analysis.azint.bins");
}

TEST_CASE("floats have statistics and regions, without what is masked or not finite") {
    const Picture picture = picture_with_gap(PixelType::int16);
    SeriesHeader header = picture.header();
    std::vector<uint32_t> mask(header.pixel_count());
    mask[1000] = mask[70 * 203] = 1;
    header.channels.front().mask = share(std::move(mask));
    const std::vector<std::string> settings{
        "analysis.spots.enabled=false",
        R"(analysis.rois={"a": {"box_px": [5, 3, 190, 100]}, "b": {"circle_px": [50, 70, 9]}})"};
    Analyser integers{header, settings};
    Analyser floats{with_floats(header), settings};
    integers.analyse(picture.frame());
    floats.analyse(as_floats(picture, 0.25F));
    for (const char* key : {"valid_pixels", "masked_pixels", "error_pixels", "roi_a_pixels", "roi_b_pixels"})
        CHECK(floats.number(key) == integers.number(key));
    for (const char* key : {"min_value", "max_value", "pixel_sum", "roi_a_sum", "roi_b_sum"})
        CHECK(floats.get<double>(key) == 0.25 * static_cast<double>(integers.number(key)));
    CHECK(floats.get<float>("roi_a_max") == 0.25F * static_cast<float>(integers.number("roi_a_max")));
    CHECK(floats.get<float>("roi_b_y_px") == integers.get<float>("roi_b_y_px"));
}

}  // namespace
}  // namespace beambroker::test
