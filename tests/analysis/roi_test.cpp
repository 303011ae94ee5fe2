#include <cmath>
#include <functional>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using Inside = std::function<bool(double x, double y, const Picture::Place&)>;

void check_roi(const Analyser& analyser, const Picture& picture, const std::string& name, const Inside& inside) {
    const PixelRange range = PixelRange::of(picture.type, {});
    int64_t sum = 0;
    int64_t pixels = 0;
    int64_t greatest = range.low;
    double squares = 0;
    double times_x = 0;
    double times_y = 0;
    for (uint32_t y = 0; y < picture.height; ++y) {
        for (uint32_t x = 0; x < picture.width; ++x) {
            const int64_t value = picture.at(x, y);
            const bool masked = x >= 50 && x < 60;
            if (masked || value < range.low || value > range.high) continue;
            if (!inside(x + 0.5, y + 0.5, picture.place_of(size_t{y} * picture.width + x))) continue;
            sum += value;
            pixels += 1;
            greatest = std::max(greatest, value);
            squares += std::pow(value, 2);
            times_x += static_cast<double>(value) * x;
            times_y += static_cast<double>(value) * y;
        }
    }
    const std::string key = "roi_" + name;
    CAPTURE(name);
    REQUIRE(pixels > 100);
    CHECK(analyser.number(key + "_pixels") == pixels);
    CHECK(analyser.number(key + "_sum") == sum);
    CHECK(analyser.number(key + "_max") == greatest);
    CHECK(analyser.get<double>(key + "_sum_squares") == Approx(squares).epsilon(1e-12));
    CHECK(analyser.get<float>(key + "_x_px") == Approx(times_x / static_cast<double>(sum)));
    CHECK(analyser.get<float>(key + "_y_px") == Approx(times_y / static_cast<double>(sum)));
}

TEST_CASE("overlapping regions of every shape sum their valid, unmasked pixels, with or without the other stages") {
    const std::string others = GENERATE("true", "false");
    for (const PixelType type : all_pixel_types) {
        CAPTURE(name_of(type), others);
        Picture picture = noisy_picture(1101, 41, type, 5, 2);
        const PixelRange range = PixelRange::of(type, {});
        for (size_t i = 0; i < picture.values.size(); i += 13) picture.values[i] = range.no_data;
        for (size_t i = 1; i < picture.values.size(); i += 17) picture.values[i] = range.high;
        for (size_t i = 2; is_signed(type) && i < picture.values.size(); i += 7) picture.values[i] = -3;
        Analyser analyser{
            picture.header(),
            {"analysis.azint.enabled=" + others, "analysis.spots.enabled=" + others,
             "mask.shapes.bar.box_px=[50, 0, 60, 99]",
             R"(analysis.rois={"all": {"box_px": [-5, -5, 5000, 5000]}, "box": {"box_px": [40, 3, 90, 30]},
                               "disc": {"circle_px": [62.5, 10.5, 13]}, "ring": {"q_inv_A": [0.3, 1.1]},
                               "fan": {"q_inv_A": [0.1, 3], "azimuth_deg": [170, -175]},
                               "wedge": {"polygon_px": [[30, 0], [110.2, 0], [30, 40.1]]}})"}};
        analyser.analyse(picture.frame());
        check_roi(analyser, picture, "all", [](double, double, const auto&) { return true; });
        check_roi(analyser, picture, "box",
                  [](double x, double y, const auto&) { return x > 40 && x < 90 && y > 3 && y < 30; });
        check_roi(analyser, picture, "disc",
                  [](double x, double y, const auto&) { return std::hypot(x - 62.5, y - 10.5) <= 13; });
        check_roi(analyser, picture, "ring",
                  [](double, double, const auto& at) { return at.q_inv_A > 0.3 && at.q_inv_A < 1.1; });
        check_roi(analyser, picture, "fan", [](double, double, const auto& at) {
            return at.q_inv_A > 0.1 && at.q_inv_A < 3 &&
                   (at.azimuth_rad > radians(170) || at.azimuth_rad < radians(-175));
        });
        check_roi(analyser, picture, "wedge",
                  [](double x, double y, const auto&) { return x > 30 && x - 30 + 2 * y < 80.2; });
    }
}

TEST_CASE("with only regions on, nothing else runs, and the stream's no-data value is still not counted") {
    Picture picture{30, 20, PixelType::uint16, 2};
    picture.at(3, 3) = 999;
    SeriesHeader header = picture.header();
    header.limits.no_data = 999;
    Analyser analyser{header,
                      {"analysis.azint.enabled=false", "analysis.spots.enabled=false",
                       "analysis.rois.a.box_px=[0,0,10,10]", "analysis.rois.off.box_px=[100,100,110,110]"}};
    analyser.analyse(picture.frame());
    CHECK(analyser.plan->stages.size() == 1);
    CHECK(analyser.number("roi_a_sum") == 198);
    CHECK(analyser.number("roi_off_pixels") == 0);
    CHECK(analyser.result.find<int64_t>("roi_off_max") == nullptr);
    CHECK(analyser.result.find<float>("roi_off_x_px") == nullptr);
}

}  // namespace
}  // namespace beambroker::test
