#include <cmath>
#include <numeric>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

struct Bin {
    double counts = 0;
    double variance = 0;
    double weight = 0;
    double weight_squared = 0;
    int pixels = 0;
};

/// The textbook formulas, in angles, for the geometry of Picture::header.
std::vector<Bin> expected_bins(const Picture& picture, size_t count, double q_max) {
    const PixelRange range = PixelRange::of(picture.type, {});
    std::vector<Bin> bins(count);
    for (uint32_t y = 0; y < picture.height; ++y) {
        for (uint32_t x = 0; x < picture.width; ++x) {
            const double across = (x + 0.5 - (0.4 * picture.width + 0.3)) * 172e-6;
            const double down = (y + 0.5 - (0.55 * picture.height + 0.1)) * 172e-6;
            const double two_theta = std::atan2(std::hypot(across, down), 0.05);
            const double q = 4 * std::numbers::pi * std::sin(two_theta / 2);
            const auto value = static_cast<double>(picture.at(x, y));
            if (q >= q_max || picture.at(x, y) == range.no_data) continue;
            const double polarisation =
                0.5 * (1 + std::pow(std::cos(two_theta), 2) -
                       0.99 * std::cos(2 * std::atan2(down, across)) * std::pow(std::sin(two_theta), 2));
            const double weight = std::pow(std::cos(two_theta), 3) * polarisation;
            Bin& bin = bins[static_cast<size_t>(q / q_max * static_cast<double>(count))];
            bin = {bin.counts + value, bin.variance + std::max(value, 0.0), bin.weight + weight,
                   bin.weight_squared + weight * weight, bin.pixels + 1};
        }
    }
    return bins;
}

TEST_CASE("the profile, its errors and its counts follow the formulas for every pixel type") {
    // With 3000 bins the GPU's sums no longer all fit in shared memory.
    const size_t bins = GENERATE(60U, 3000U);
    for (const PixelType type : all_pixel_types) {
        CAPTURE(name_of(type), bins);
        Picture picture = noisy_picture(251, 173, type, 3, 5);
        for (size_t i = 0; i < picture.values.size(); i += 11) picture.values[i] = PixelRange::of(type, {}).no_data;
        for (size_t i = 1; is_signed(type) && i < picture.values.size(); i += 7) picture.values[i] = -2;
        Analyser analyser{picture.header(),
                          {"analysis.azint.q_min_inv_A=0", "analysis.azint.q_max_inv_A=2.5",
                           "analysis.azint.bins=" + std::to_string(bins)}};
        analyser.analyse(picture.frame());

        const std::vector<Bin> expected = expected_bins(picture, bins, 2.5);
        CHECK(analyser.plan->layout->constants[0].values[1] == Approx(1.5 * 2.5 / static_cast<double>(bins)));
        for (size_t i = 0; i < bins; ++i) {
            const Bin& bin = expected[i];
            REQUIRE(analyser.get<std::vector<int32_t>>("az_int_count")[i] == bin.pixels);
            if (bin.pixels == 0) {
                REQUIRE(std::isnan(analyser.floats("az_int_profile")[i]));
                continue;
            }
            REQUIRE(analyser.floats("az_int_profile")[i] == Approx(bin.counts / bin.weight));
            REQUIRE(analyser.floats("az_int_errors")[i] == Approx(std::sqrt(bin.variance) / bin.weight));
            REQUIRE(analyser.floats("az_int_std")[i] == Approx(std::sqrt(bin.variance / bin.weight_squared)));
        }
    }
}

TEST_CASE("a marker in one frame costs that frame one pixel, and is never counted as photons") {
    Picture picture{130, 70, PixelType::uint16, 10};
    Analyser analyser{
        picture.header(),
        {"analysis.azint.bins=20", "analysis.azint.solid_angle=false", "analysis.azint.polarization_factor=null"}};
    const auto pixels_binned = [&] {
        analyser.analyse(picture.frame());
        CHECK(analyser.floats("az_int_profile") == std::vector<float>(20, 10));
        CHECK(analyser.number("strong_pixels") == 0);
        const auto& counts = analyser.get<std::vector<int32_t>>("az_int_count");
        return std::accumulate(counts.begin(), counts.end(), 0);
    };
    picture.at(20, 30) = 65535;
    CHECK(pixels_binned() == 130 * 70 - 1);
    picture.at(20, 30) = 10;
    CHECK(pixels_binned() == 130 * 70);
}

}  // namespace
}  // namespace beambroker::test
