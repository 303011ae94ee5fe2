#include <algorithm>
#include <cmath>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

std::vector<std::string> adaptive(std::vector<std::string> more = {}) {
    more.insert(more.begin(), {"analysis.spots.method=adaptive", "analysis.azint.bins=40",
                               "analysis.azint.q_min_inv_A=0", "analysis.azint.q_max_inv_A=4"});
    return more;
}

double poisson_quantile(double mean) {
    double count = 0;
    double term = std::exp(-mean);
    for (double below = term; below < 1 - 1e-4; below += term) term *= mean / ++count;
    return count;
}

/// The published rule, on the values of one ring.
double threshold_of(const std::vector<double>& values) {
    double threshold = INFINITY;
    for (int round = 0; round < 8; ++round) {
        double n = 0;
        double sum = 0;
        double squares = 0;
        for (const double value : values) {
            if (value > threshold) continue;
            n += 1;
            sum += value;
            squares += value * value;
        }
        const double mean = sum / n;
        const double photons = std::max(mean, 0.0);
        threshold =
            std::max(mean + 4 * std::sqrt(std::max(squares / n - mean * mean, photons)), poisson_quantile(photons));
    }
    return threshold;
}

/// Noise about a level that falls with q, and a 2 x 2 spot every 40 pixels.
Picture planted(PixelType type, double background, double spot) {
    Picture picture{300, 170, type};
    std::mt19937 random{1};
    for (size_t i = 0; i < picture.values.size(); ++i) {
        const double ring = std::floor(picture.place_of(i).q_inv_A * 10);
        picture.values[i] = std::poisson_distribution<int64_t>{background * (1.5 - ring / 40)}(random);
        if (i % picture.width % 40 >= 38 && i / picture.width % 40 >= 38) picture.values[i] += std::llround(spot);
    }
    return picture;
}

constexpr int64_t planted_spots = 28;

TEST_CASE("the adaptive finder's strong pixels are those above their ring's clipped background") {
    const double background = GENERATE(0.02, 0.7, 4.0);
    for (const PixelType type : all_pixel_types) {
        CAPTURE(name_of(type), background);
        Picture picture = planted(type, background, 90);
        for (size_t i = 1; is_signed(type) && i < picture.values.size(); i += 301) picture.values[i] = -2;
        const int64_t no_data = PixelRange::of(type, {}).no_data;
        for (size_t i = 0; i < picture.values.size(); i += 150) picture.values[i] = no_data;

        std::vector<std::vector<double>> rings(40);
        for (size_t i = 0; i < picture.values.size(); ++i) {
            if (picture.values[i] == no_data) continue;
            rings.at(static_cast<size_t>(picture.place_of(i).q_inv_A * 10))
                .push_back(static_cast<double>(picture.values[i]));
        }
        int64_t strong = 0;
        for (const auto& ring : rings) {
            if (ring.empty()) continue;
            strong += std::ranges::count_if(ring, [limit = threshold_of(ring)](double value) { return value > limit; });
        }
        Analyser analyser{picture.header(), adaptive({"analysis.azint.sectors=3"})};
        analyser.analyse(picture.frame());
        CHECK(analyser.number("strong_pixels") == strong);
        CHECK(analyser.number("spot_count") == planted_spots);
    }
}

TEST_CASE("the adaptive finder finds spots of ten sigma, and no others, on a background of any height") {
    const double background = GENERATE(30.0, 500.0, 2e4, 3e6, 2e9);
    CAPTURE(background);
    const Picture picture = planted(PixelType::uint32, background, 12 * std::sqrt(background));
    Analyser analyser{picture.header(),
                      adaptive({"analysis.azint.solid_angle=false", "analysis.azint.polarization_factor=null"})};
    // Such a spot is far less than an eighth of an octave high, so it is a test of the histogram's sums too.
    analyser.analyse(picture.frame());
    CHECK(analyser.number("spot_count") == planted_spots);
    CHECK(analyser.number("strong_pixels") < 4 * planted_spots + 20);
    CHECK(analyser.floats("az_int_background")[10] == Approx(1.25 * background).margin(0.2 * std::sqrt(background)));
}

TEST_CASE("the adaptive finder needs no profile in the results") {
    const Picture picture = planted(PixelType::uint16, 1, 50);
    Analyser analyser{picture.header(), adaptive({"analysis.azint.enabled=false"})};
    analyser.analyse(picture.frame());
    CHECK(analyser.number("spot_count") == planted_spots);
    CHECK_FALSE(analyser.plan->layout->find_if_any("az_int_profile"));
}

TEST_CASE("both finders keep to the limits on resolution, size and strong pixels") {
    const std::string method = GENERATE("adaptive", "dispersion");
    Picture picture = planted(PixelType::uint16, 0.3, 60);
    const auto analyse = [&](std::vector<std::string> assignments) {
        assignments.push_back("analysis.spots.method=" + method);
        auto analyser = std::make_unique<Analyser>(picture.header(), adaptive(assignments));
        analyser->analyse(picture.frame());
        return analyser;
    };
    const std::vector<float> all = analyse({})->floats("spot_d_A");
    REQUIRE(std::ssize(all) == planted_spots);
    std::vector<float> within = all;
    std::erase_if(within, [](float d_A) { return d_A < 2.8 || d_A > 6; });
    REQUIRE((within.size() > 5 && within.size() < 23));
    CHECK(analyse({"analysis.spots.d_min_A=2.8", "analysis.spots.d_max_A=6"})->floats("spot_d_A") == within);
    CHECK(analyse({"analysis.spots.min_pixels=6"})->number("spot_count") == 0);
    CHECK(analyse({"analysis.spots.max_pixels=3"})->number("spot_count") == 0);

    const auto overflowed = analyse({"analysis.spots.max_strong_pixels=100"});
    CHECK(overflowed->number("spot_overflow") == 1);
    CHECK(overflowed->number("spot_count") == 0);
    CHECK(overflowed->number("strong_pixels") >= 4 * planted_spots);
    CHECK(overflowed->result.find<int64_t>("hit") == nullptr);
}

}  // namespace
}  // namespace beambroker::test
