#include <cmath>
#include <functional>

#include "analysis/figures/ice.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

/// Poisson noise about a corrected intensity that depends on q.
Picture powder(const std::function<double(double q)>& intensity) {
    Picture picture{330, 260, PixelType::uint16};
    std::mt19937 random{8};
    for (size_t i = 0; i < picture.values.size(); ++i) {
        const Picture::Place place = picture.place_of(i);
        picture.values[i] = std::poisson_distribution<int64_t>{intensity(place.q_inv_A) * place.weight}(random);
    }
    return picture;
}

/// A 2 x 2 spot that begins at the `nth` pixel with this resolution.
void plant(Picture& picture, double d_A, int nth, int64_t counts) {
    for (size_t i = 0; i + picture.width + 1 < picture.values.size(); ++i) {
        const double q = (picture.place_of(i).q_inv_A + picture.place_of(i + picture.width + 1).q_inv_A) / 2;
        if (std::abs(q - 2 * std::numbers::pi / d_A) > 0.004 || nth-- > 0) continue;
        for (const size_t offset : {0U, 1U, picture.width, picture.width + 1}) picture.values[i + offset] = counts;
        return;
    }
    FAIL("the detector does not reach that resolution");
}

std::unique_ptr<Analyser> analysed(const Picture& picture, std::vector<std::string> assignments = {}) {
    assignments.emplace_back("analysis.azint.bins=400");
    auto analyser = std::make_unique<Analyser>(picture.header(), assignments);
    analyser->analyse(picture.frame());
    return analyser;
}

TEST_CASE("the background is the profile's mean between 5 and 3 angstrom, and a sloping one is free of ice") {
    const auto analyser = analysed(powder([](double q) { return 50 - 10 * q; }));
    CHECK(analyser->get<float>("background") ==
          Approx(50 - 10 * std::numbers::pi * (1 / 5.0 + 1 / 3.0)).epsilon(0.005));
    CHECK(analyser->get<float>("ice_score") == 1);
    CHECK(analyser->number("ice") == 0);
    CHECK(analyser->number("hit") == 0);
    CHECK(analyser->result.find<float>("resolution_A") == nullptr);
}

TEST_CASE("the ice score is a ring's level over the background's, and rings of ice are no hit") {
    const std::string method = GENERATE("adaptive", "dispersion");
    const double height = GENERATE(1.3, 30.0);
    const Picture picture =
        powder([&](double q) { return std::abs(q - 2 * std::numbers::pi / 2.67) < 0.02 ? 20 * height : 20; });
    const auto analyser = analysed(picture, {"analysis.spots.method=" + method});
    if (height < 2) CHECK(analyser->get<float>("ice_score") == Approx(height).epsilon(0.05));
    CHECK(analyser->number("ice") == 1);
    CHECK(analyser->number("hit") == 0);
}

TEST_CASE("a ring is no ice because the few pixels in the corner beyond it are dark") {
    IceSettings settings;
    settings.rings_d_A = {2 * std::numbers::pi / 3};
    settings.half_width_inv_A = 0.05;
    const std::array q_inv_A{2.9, 3.0, 3.1};
    const auto score = [&](uint64_t beyond) {
        const std::array levels{RingLevel{0.5, 0.01, 5000}, RingLevel{0.5, 0.02, 1250}, RingLevel{0, 0, beyond}};
        return IceRings{settings}.score(q_inv_A, levels);
    };
    CHECK(score(6) == 1);
    CHECK(score(600) == 2);
}

TEST_CASE("spots in an ice ring are flagged and make no hit, and raise only the score of an unclipped profile") {
    Picture picture = powder([](double /*q*/) { return 2; });
    for (int i = 0; i < 12; ++i) plant(picture, 3.67, 13 * i, 900);
    for (int i = 0; i < 4; ++i) plant(picture, 6, 25 * i, 900);
    const auto analyser = analysed(picture, {"analysis.spots.method=adaptive"});
    CHECK(analyser->number("spot_count") == 16);
    CHECK(analyser->number("ice_spot_count") == 12);
    for (size_t i = 0; i < 16; ++i) {
        const bool in_ice = analyser->get<std::vector<int32_t>>("spot_ice")[i] == 1;
        CHECK(analyser->floats("spot_d_A")[i] == Approx(in_ice ? 3.67 : 6).epsilon(0.006));
    }
    CHECK(analyser->number("hit") == 0);
    CHECK(analyser->get<float>("ice_score") == 1);
    CHECK(analyser->number("ice_score_clipped") == 1);
    CHECK(analysed(picture, {"analysis.hit.min_spots=4"})->number("hit") == 1);

    const auto unclipped = analysed(picture, {"analysis.spots.enabled=false"});
    CHECK(unclipped->get<float>("ice_score") > 5);
    CHECK(unclipped->number("ice_score_clipped") == 0);
}

TEST_CASE("the resolution estimate is that of the outer spots, but not of a single stray one") {
    Picture picture = powder([](double /*q*/) { return 0.5; });
    for (int i = 0; i < 8; ++i) plant(picture, 5, 14 * i, 200);
    for (int i = 0; i < 4; ++i) plant(picture, 3, 50 * i, 200);
    plant(picture, 1.7, 0, 200);
    const auto analyser = analysed(picture);
    CHECK(analyser->number("hit") == 1);
    CHECK(analyser->get<float>("resolution_A") == Approx(3).epsilon(0.005));
}

TEST_CASE("hot pixels on a blank frame, and a frame that is bright all over, are no hits") {
    const std::string method = GENERATE("adaptive", "dispersion");
    Picture picture = powder([](double /*q*/) { return 0.05; });
    for (size_t i = 0; i < 50; ++i) picture.values[1709 * i] = 30000;
    CHECK(analysed(picture, {"analysis.spots.method=" + method})->number("spot_count") == 0);
    const Picture bright{330, 260, PixelType::uint16, 60000};
    CHECK(analysed(bright, {"analysis.spots.method=" + method})->number("spot_count") == 0);
}

TEST_CASE("a frame with no data is not rated as a blank") {
    const auto analyser = analysed(Picture{60, 50, PixelType::uint16, 65535});
    for (const char* flag : {"hit", "ice", "overload"}) CHECK(analyser->result.find<int64_t>(flag) == nullptr);
}

TEST_CASE("an overload comes with the transmission that brings the brightest spot pixel to the set share") {
    Picture picture = powder([](double /*q*/) { return 1; });
    const auto verdict = [&](int64_t brightest) {
        plant(picture, 5, 0, brightest);
        const auto analyser =
            analysed(picture, {"detector.saturation_value=10000", "analysis.overload.saturation_share=0.5"});
        return std::pair{analyser->number("overload"), analyser->get<float>("suggested_transmission")};
    };
    // Faulty pixels, which are no spots.
    picture.at(5, 5) = 9999;
    picture.at(25, 5) = 20000;
    CHECK(verdict(5000) == std::pair{int64_t{0}, 1.0F});
    CHECK(verdict(8000) == std::pair{int64_t{1}, 0.625F});

    // A spot with faint wings and a saturated middle.
    for (size_t i = 0; i < 9; ++i) picture.at(40 + i % 3, 40 + i / 3) = i == 4 ? 20000 : 100;
    CHECK(verdict(100).first == 1);
    CHECK(verdict(100).second == Approx(0.5).epsilon(1e-3));

    picture.at(41, 41) = 100;
    CHECK(verdict(100).first == 0);
    for (size_t i = 0; i < 5; ++i) picture.at(100 + 20 * i, 5) = 20000;
    CHECK(verdict(100).first == 1);
}

TEST_CASE("every step reports a time, also when the host decodes for the device") {
    const Encoding encoding = GENERATE(Encoding::bslz4, Encoding::lz4);
    const Picture picture = noisy_picture(300, 200, PixelType::uint16, 1, 1);
    Analyser analyser{picture.header(), {"analysis.rois.a.box_px=[0,0,50,50]"}};
    analyser.analyse(picture.frame(0, encoding));
    for (const std::string step : {"decode", "pixels", "azint", "spots", "roi", "figures"}) {
        const float seconds = analyser.get<float>(step + "_time_s");
        CHECK((seconds > 0 && seconds < 60));
    }
}

}  // namespace
}  // namespace beambroker::test
