#include <cmath>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

/// The threshold as it is published, with every window added up afresh.
bool is_strong(const Picture& picture, const SpotSettings& settings, const PixelRange& range, int64_t x, int64_t y) {
    const auto valid = [&](int64_t column, int64_t row) {
        if (column < 0 || row < 0 || column >= picture.width || row >= picture.height) return false;
        return picture.at(column, row) >= range.low && picture.at(column, row) <= range.high;
    };
    if (!valid(x, y) || picture.at(x, y) <= settings.count_threshold) return false;
    __int128 m = 0;
    __int128 sum = 0;
    __int128 squares = 0;
    for (int64_t row = y - settings.window_px / 2; row <= y + settings.window_px / 2; ++row) {
        for (int64_t column = x - settings.window_px / 2; column <= x + settings.window_px / 2; ++column) {
            if (!valid(column, row)) continue;
            m += 1;
            sum += picture.at(column, row);
            squares += static_cast<__int128>(picture.at(column, row)) * picture.at(column, row);
        }
    }
    const auto n = static_cast<double>(m);
    const double noise = settings.gain * static_cast<double>(sum);
    return m >= 2 && sum >= 0 &&
           static_cast<double>(m * squares - sum * sum) - noise * (n - 1) >
               settings.sigma_background * noise * std::sqrt(2 * (n - 1)) &&
           static_cast<double>(m * picture.at(x, y) - sum) > settings.sigma_strong * std::sqrt(noise * n);
}

struct Spot {
    double x = 0;
    double y = 0;
    double counts = 0;
    int pixels = 0;
};

/// Takes the 4-connected region at `first` out of `strong`.
Spot flood(const Picture& picture, std::vector<bool>& strong, size_t first) {
    Spot spot;
    for (std::vector<size_t> stack{first}; !stack.empty();) {
        const size_t at = stack.back();
        stack.pop_back();
        if (at >= strong.size() || !strong[at]) continue;
        strong[at] = false;
        const size_t x = at % picture.width;
        const size_t y = at / picture.width;
        const auto value = static_cast<double>(picture.values[at]);
        spot = {spot.x + value * static_cast<double>(x), spot.y + value * static_cast<double>(y), spot.counts + value,
                spot.pixels + 1};
        stack.insert(stack.end(), {at - picture.width, at + picture.width, x > 0 ? at - 1 : at,
                                   x + 1 < picture.width ? at + 1 : at});
    }
    return spot;
}

/// Returns how many spots there are.
size_t check_against_reference(const Picture& picture, const std::vector<std::string>& assignments) {
    Analyser analyser{picture.header(), assignments};
    analyser.analyse(picture.frame());
    const SpotSettings& settings = analyser.plan->settings<SharedSettings>().spots;
    const PixelRange range = PixelRange::of(picture.type, {});
    std::vector<bool> strong;
    for (int64_t y = 0; y < picture.height; ++y) {
        for (int64_t x = 0; x < picture.width; ++x) strong.push_back(is_strong(picture, settings, range, x, y));
    }
    REQUIRE(analyser.number("strong_pixels") == std::count(strong.begin(), strong.end(), true));

    size_t found = 0;
    for (size_t first = 0; first < strong.size(); ++first) {
        if (!strong[first]) continue;
        const Spot spot = flood(picture, strong, first);
        if (std::cmp_less(spot.pixels, settings.min_pixels) || std::cmp_greater(spot.pixels, settings.max_pixels))
            continue;
        REQUIRE(analyser.get<std::vector<int32_t>>("spot_pixels").at(found) == spot.pixels);
        REQUIRE(analyser.floats("spot_x_px").at(found) == Approx(spot.x / spot.counts));
        REQUIRE(analyser.floats("spot_y_px").at(found) == Approx(spot.y / spot.counts));
        REQUIRE(analyser.floats("spot_intensity").at(found) == Approx(spot.counts));
        ++found;
    }
    REQUIRE(analyser.number("spot_count") == static_cast<int64_t>(found));
    return found;
}

void add_invalid_pixels(Picture& picture) {
    const int64_t no_data = PixelRange::of(picture.type, {}).no_data;
    for (size_t i = 0; i < picture.values.size(); ++i) {
        if (i % 37 == 0 || i / picture.width % 20 > 17 || i % picture.width % 100 > 96) picture.values[i] = no_data;
    }
}

TEST_CASE("spots equal a direct evaluation for every pixel type and background") {
    for (const PixelType type : all_pixel_types) {
        for (const double background : {0.05, 2.0, 40.0}) {
            CAPTURE(name_of(type), background);
            Picture picture = noisy_picture(background < 1 ? 252 : 251, 45, type, background, 1);
            add_invalid_pixels(picture);
            CHECK(check_against_reference(picture, {}) > 3);
        }
    }
}

TEST_CASE("spots equal a direct evaluation for every window and other thresholds") {
    const int window = GENERATE(3, 5, 7, 9, 11, 13, 15);
    CAPTURE(window);
    Picture picture = noisy_picture(484, 31, window % 4 == 1 ? PixelType::uint16 : PixelType::int32, 5, 2);
    add_invalid_pixels(picture);
    CHECK(check_against_reference(picture, {"analysis.spots.window_px=" + std::to_string(window),
                                            "analysis.spots.min_pixels=1", "analysis.spots.max_pixels=5",
                                            "analysis.spots.sigma_background=1.5", "analysis.spots.sigma_strong=2",
                                            "analysis.spots.gain=0.8", "analysis.spots.count_threshold=9"}) > 3);
}

TEST_CASE("weak and lone bright pixels on low backgrounds are found as by a direct evaluation") {
    std::mt19937 random{5};
    const auto one_of = [&](std::vector<std::string> choices) { return choices[random() % choices.size()]; };
    size_t found = 0;
    for (unsigned round = 0; round < 36; ++round) {
        Picture picture{static_cast<uint32_t>(481 + round % 4), 40, all_pixel_types.at(round / 2 % 6)};
        std::poisson_distribution<int64_t> background{std::array{0.02, 0.5, 4.0, 14.0}.at(random() % 4)};
        for (int64_t& value : picture.values) value = background(random);
        for (int i = 0; i < 60; ++i)
            picture.values[random() % picture.values.size()] += 1 + static_cast<int64_t>(random() % 90 >> i % 4);
        if (is_signed(picture.type)) picture.values[random() % picture.values.size()] = -40;
        if (round % 3 == 0) add_invalid_pixels(picture);
        const std::vector<std::string> settings{"analysis.spots.min_pixels=1",
                                                "analysis.spots.window_px=" + one_of({"3", "5", "7", "7"}),
                                                "analysis.spots.sigma_background=" + one_of({"0", "1", "6"}),
                                                "analysis.spots.sigma_strong=" + one_of({"0.5", "3"}),
                                                "analysis.spots.gain=" + one_of({"0.3", "1", "2.5"})};
        CAPTURE(round, settings);
        found += check_against_reference(picture, settings);
    }
    CHECK(found > 1000);
}

TEST_CASE("spots are exact on backgrounds at and beyond what the fast sums hold") {
    for (const double background : {9300.0, 5e4, 4e9}) {
        CAPTURE(background);
        CHECK(check_against_reference(noisy_picture(131, 67, PixelType::uint32, background, 3), {}) > 3);
    }
}

TEST_CASE("spots are exact where noise takes pixels below zero") {
    const PixelType type = GENERATE(PixelType::int8, PixelType::int16, PixelType::int32);
    Picture picture = noisy_picture(131, 67, type, 4, 4);
    for (int64_t& value : picture.values) value -= 3;
    for (size_t i = 0; i < picture.values.size(); i += 501) picture.values[i] = type == PixelType::int8 ? -120 : -30000;
    CHECK(check_against_reference(picture, {}) > 3);
}

TEST_CASE("images smaller than the window are handled") {
    for (const uint32_t width : {1U, 2U, 8U, 9U}) {
        for (const uint32_t height : {1U, 3U, 20U}) {
            CAPTURE(width, height);
            check_against_reference(noisy_picture(width, height, PixelType::uint16, 0.5, 5),
                                    {"analysis.spots.min_pixels=1"});
        }
    }
}

TEST_CASE("pixels join across edges, not across corners or the end of a row") {
    Picture picture{40, 30, PixelType::uint16};
    picture.at(10, 10) = 100;
    picture.at(11, 10) = 300;
    picture.at(12, 11) = 200;
    picture.at(39, 20) = picture.at(0, 21) = 100;
    Analyser analyser{picture.header(), {"analysis.spots.min_pixels=1"}};
    analyser.analyse(picture.frame());
    CHECK(analyser.floats("spot_x_px") == std::vector<float>{10.75, 12, 39, 0});
    CHECK(analyser.floats("spot_y_px") == std::vector<float>{10, 11, 20, 21});
    CHECK(analyser.floats("spot_intensity") == std::vector<float>{400, 200, 100, 100});
}

TEST_CASE("a long winding line is one spot") {
    Picture picture{600, 200, PixelType::uint16};
    for (size_t y = 0; y < 200; ++y) {
        for (size_t x = 0; x < 600; ++x) {
            if (x % 10 == 0 || y == (x / 10 % 2 == 0 ? 0 : 199)) picture.at(x, y) = 100;
        }
    }
    CHECK(check_against_reference(picture, {"analysis.spots.max_pixels=30000"}) == 1);
}

TEST_CASE("too many strong pixels give an overflow, which differs from a blank and spares the next frame") {
    const Picture busy = noisy_picture(300, 200, PixelType::uint16, 1, 6);
    Picture quiet{300, 200, PixelType::uint16};
    quiet.at(5, 5) = quiet.at(6, 5) = quiet.at(7, 5) = 50;
    Analyser analyser{busy.header(), {"analysis.spots.max_strong_pixels=100"}};
    analyser.analyse(busy.frame());
    CHECK(analyser.number("spot_overflow") == 1);
    CHECK(analyser.number("spot_count") == 0);
    CHECK(analyser.number("strong_pixels") > 100);
    analyser.analyse(quiet.frame());
    CHECK(analyser.number("spot_overflow") == 0);
    CHECK(analyser.floats("spot_x_px") == std::vector<float>{6});
}

}  // namespace
}  // namespace beambroker::test
