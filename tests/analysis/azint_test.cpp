#include <cmath>
#include <numeric>

#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

struct Sample {
    double raw;
    double signal;
    double weight;
};

/// The formulas of pyFAI, on the samples of one bin.
struct Bin {
    std::vector<Sample> samples;

    template <class Term>
    double sum(const Term& term) const {
        return std::transform_reduce(samples.begin(), samples.end(), 0.0, std::plus{}, term);
    }
    double weight() const {
        return sum([](const Sample& each) { return each.weight; });
    }
    double mean() const {
        return sum([](const Sample& each) { return each.signal; }) / weight();
    }
    double variance(bool scatter) const {
        return sum([scatter, level = mean()](const Sample& each) {
            return scatter ? std::pow(each.signal - each.weight * level, 2) : std::max(each.raw, 0.0);
        });
    }
    double spread(bool scatter) const {
        return std::sqrt(variance(scatter) / sum([](const Sample& each) { return each.weight * each.weight; }));
    }

    void clip(double sigmas, bool scatter) {
        const double n = std::max(3.0, static_cast<double>(samples.size()));
        const double reach =
            spread(scatter) * std::max(sigmas, std::sqrt(2 * std::log(n / std::sqrt(2 * std::numbers::pi))));
        std::erase_if(samples, [&, level = mean()](const Sample& each) {
            return std::abs(each.signal / each.weight - level) > reach + 1e-9;
        });
    }
};

/// `bin_of` gives a place's bin, or `count` and above for none.
template <class BinOf>
std::vector<Bin> sort_into_bins(const Picture& picture, size_t count, const BinOf& bin_of,
                                const PixelMap* dark = nullptr, const PixelMap* flat = nullptr) {
    const int64_t no_data = PixelRange::of(picture.type, {}).no_data;
    std::vector<Bin> bins(count);
    for (size_t i = 0; i < picture.values.size(); ++i) {
        const Picture::Place place = picture.place_of(i);
        const auto raw = static_cast<double>(picture.values[i]);
        const Sample sample{raw, raw - (dark ? dark->values[i] : 0.0), place.weight * (flat ? flat->values[i] : 1.0)};
        const size_t bin = bin_of(place);
        if (bin < count && picture.values[i] != no_data && sample.weight > 0 && std::isfinite(sample.signal)) {
            bins[bin].samples.push_back(sample);
        }
    }
    return bins;
}

/// By which pyFAI moves the last edge out.
constexpr double widened = 1 + 0x1p-23;

auto by_q(size_t bins) {
    return [bins](const Picture::Place& place) {
        return static_cast<size_t>(place.q_inv_A / (2.5 * widened) * static_cast<double>(bins));
    };
}

std::vector<std::string> up_to_q_2_5(size_t bins, std::vector<std::string> more = {}) {
    more.insert(more.end(), {"analysis.azint.q_min_inv_A=0", "analysis.azint.q_max_inv_A=2.5",
                             "analysis.azint.bins=" + std::to_string(bins)});
    return more;
}

void check_profile(const Analyser& analyser, const std::string& prefix, const std::vector<Bin>& expected,
                   bool scatter) {
    const auto& counts = analyser.get<std::vector<int32_t>>(prefix + "count");
    const auto& profile = analyser.floats(prefix + "profile");
    const auto& errors = analyser.floats(prefix + "errors");
    const auto& spreads = analyser.floats(prefix + "std");
    REQUIRE(counts.size() == expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
        const Bin& bin = expected[i];
        CAPTURE(prefix, i);
        REQUIRE(counts[i] == std::ssize(bin.samples));
        if (bin.samples.empty()) {
            REQUIRE((std::isnan(profile[i]) && std::isnan(errors[i]) && std::isnan(spreads[i])));
            continue;
        }
        const double floor = scatter ? 1e-3 : 0;  // squared residuals are rounded up to 2^-24
        REQUIRE(profile[i] == Approx(bin.mean()).margin(1e-6));
        REQUIRE(errors[i] == Approx(std::sqrt(bin.variance(scatter)) / bin.weight()).margin(floor));
        REQUIRE(spreads[i] == Approx(bin.spread(scatter)).margin(floor));
    }
}

Picture flawed_picture(PixelType type, double background) {
    Picture picture = noisy_picture(291, 143, type, background, 5);
    for (size_t i = 0; i < picture.values.size(); i += 11) picture.values[i] = PixelRange::of(type, {}).no_data;
    for (size_t i = 1; is_signed(type) && i < picture.values.size(); i += 7) picture.values[i] = -2;
    return picture;
}

TEST_CASE("the profile, its errors and its counts follow the formulas for every pixel type") {
    // With 3000 bins a tile meets more of them than the GPU keeps in shared memory.
    const size_t bins = GENERATE(60U, 3000U);
    for (const PixelType type : all_pixel_types) {
        CAPTURE(name_of(type), bins);
        const Picture picture = flawed_picture(type, 3);
        Analyser analyser{picture.header(), up_to_q_2_5(bins)};
        analyser.analyse(picture.frame());
        CHECK(analyser.plan->layout->constants[0].values[1] == Approx(1.5 * 2.5 / static_cast<double>(bins)));
        check_profile(analyser, "az_int_", sort_into_bins(picture, bins, by_q(bins)), false);
    }
}

TEST_CASE("dark and flat correct each pixel, and those that they cannot correct are left out") {
    const Picture picture = flawed_picture(PixelType::int32, 40);
    PixelMap dark{"dark", picture.width, picture.height};
    PixelMap flat{"flat", picture.width, picture.height};
    for (size_t i = 0; i < picture.values.size(); ++i) {
        dark.values.push_back(i % 97 == 0 ? NAN
                                          : static_cast<float>(i % 71) * 0.83F - 4);  // some are above the raw value
        flat.values.push_back(i % 89 == 0 ? 0 : 0.5F + static_cast<float>(i % 13) / 11);
    }
    flat.values[5] = -1;
    flat.values[6] = NAN;
    flat.values[7] = 300;
    constexpr size_t wild = 291 * 70 + 101;
    flat.values[wild] = 3e9;
    Analyser analyser{picture.header(),
                      settings_with(up_to_q_2_5(50, {"analysis.azint.dark_file=dark", "analysis.azint.flat_file=flat"}),
                                    {dark, flat})};
    analyser.analyse(picture.frame());
    flat.values[wild] = 0;
    check_profile(analyser, "az_int_", sort_into_bins(picture, 50, by_q(50), &dark, &flat), false);
}

TEST_CASE("sectors and bins of two-theta divide the pixels by their angles, with either error model") {
    const bool scatter = GENERATE(false, true);
    const Picture picture = flawed_picture(PixelType::uint16, 20);
    Analyser analyser{picture.header(),
                      {"analysis.azint.unit=2theta", "analysis.azint.two_theta_min_deg=2",
                       "analysis.azint.two_theta_max_deg=22", "analysis.azint.bins=40", "analysis.azint.sectors=7",
                       scatter ? "analysis.azint.error_model=azimuthal" : "analysis.azint.error_model=poisson"}};
    analyser.analyse(picture.frame());
    const auto bin_of = [](const Picture::Place& place) {
        const double angle_deg = degrees(place.two_theta_rad);
        return angle_deg < 2 || angle_deg >= 22 ? size_t{1000}
                                                : static_cast<size_t>((angle_deg - 2) / (22 * widened - 2) * 40);
    };
    const auto cell_of = [&](const Picture::Place& place) {
        return static_cast<size_t>((degrees(place.azimuth_rad) + 180) / 360 * 7) * 40 + bin_of(place);
    };
    check_profile(analyser, "az_int_", sort_into_bins(picture, 40, bin_of), scatter);
    check_profile(analyser, "az_int_sectors_", sort_into_bins(picture, 280, cell_of), scatter);
    const auto& constants = analyser.plan->layout->constants;
    CHECK(constants[0].values[0] == Approx(4 * std::numbers::pi * std::sin(radians(2.25 / 2))));
    CHECK(constants[1].values[0] == Approx(2.25));
}

TEST_CASE("the clipped profile is that of the pixels which every round keeps") {
    const std::string model = GENERATE("hybrid", "poisson", "azimuthal");
    const int sigmas = GENERATE(0, 5);
    CAPTURE(model, sigmas);
    const Picture picture = flawed_picture(PixelType::int32, 30);
    Analyser analyser{picture.header(), up_to_q_2_5(30, {"analysis.azint.clip.enabled=true", "analysis.azint.sectors=2",
                                                         "analysis.azint.clip.error_model=" + model,
                                                         "analysis.azint.clip.sigma=" + std::to_string(sigmas)})};
    analyser.analyse(picture.frame());
    std::vector<Bin> bins = sort_into_bins(picture, 30, by_q(30));
    check_profile(analyser, "az_int_", bins, false);
    for (Bin& bin : bins) {
        for (int pass = 0; pass < 5; ++pass) bin.clip(sigmas, model != "poisson");
    }
    check_profile(analyser, "az_int_clipped_", bins, model == "azimuthal");
    CHECK(analyser.floats("az_int_clipped_profile")[20] < analyser.floats("az_int_profile")[20]);
}

TEST_CASE("the errors explain the differences between Poisson frames, however few the counts", "[many-frames]") {
    const double counts = GENERATE(0.05, 1.0, 100.0);
    constexpr int pairs = 500;
    constexpr size_t bins = 4;
    Picture picture{48, 48, PixelType::uint16};
    Analyser analyser{picture.header(),
                      {"analysis.azint.bins=4", "analysis.azint.q_min_inv_A=0.1", "analysis.azint.q_max_inv_A=0.5",
                       "analysis.spots.enabled=false"}};
    std::mt19937 random{3};
    std::poisson_distribution<int64_t> noise{counts};
    const auto expose = [&] {
        for (int64_t& value : picture.values) value = noise(random);
        analyser.analyse(picture.frame(0, Encoding::raw));
        return std::pair{analyser.floats("az_int_profile"), analyser.floats("az_int_errors")};
    };
    double chi2 = 0;
    for (int pair = 0; pair < pairs; ++pair) {
        const auto [first, first_errors] = expose();
        const auto [second, second_errors] = expose();
        for (size_t i = 0; i < bins; ++i) {
            chi2 += std::pow((first[i] - second[i]) / std::hypot(first_errors[i], second_errors[i]), 2);
        }
    }
    CHECK(chi2 / (pairs * bins) == Approx(1).margin(3 * std::sqrt(2.0 / (pairs * bins))));
}

TEST_CASE("a frame's profile owes nothing to the pixels that were invalid in the frames before it") {
    const std::vector<std::string> settings{"analysis.azint.bins=300",
                                            GENERATE("analysis.azint.sectors=1", "analysis.azint.sectors=6")};
    Analyser running{Picture{203, 150, PixelType::uint16}.header(), settings};
    std::mt19937 random{1};
    for (const double invalid_share : {0.3, 0.01, 1.0, 0.5, 0.0}) {
        const PixelType type = invalid_share == 0.5 ? PixelType::int32 : PixelType::uint16;
        Picture picture = noisy_picture(203, 150, type, 20, 2);
        for (int64_t& value : picture.values) {
            if (std::bernoulli_distribution{invalid_share}(random)) value = PixelRange::of(type, {}).no_data;
        }
        Analyser fresh{picture.header(), settings};
        fresh.analyse(picture.frame());
        running.analyse(picture.frame());
        CHECK(same_results(*running.plan, running.result, fresh.result));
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
