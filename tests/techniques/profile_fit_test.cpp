#include "analysis/crystallography/integrate/profile_fit.hpp"

#include <numeric>
#include <random>

#include "analysis/crystallography/integrate/finish.hpp"
#include "analysis/crystallography/sweep/partials.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

/// Counts of a spot with a sharp core and a halo, which is fitted with a Gaussian of one pixel.
Reflection haloed_spot(double counts, double background, double core_px, std::mt19937& chance) {
    const auto gaussian = [](double squared_px, double sigma_px) {
        return std::exp(-squared_px / (2 * sigma_px * sigma_px)) / (2 * std::numbers::pi * sigma_px * sigma_px);
    };
    const auto draw = [&](double mean) { return std::poisson_distribution<int64_t>{mean}(chance); };
    std::uniform_real_distribution<double> anywhere{-0.5, 0.5};
    const double centre_x = anywhere(chance);
    const double centre_y = anywhere(chance);
    integration::RegionSums sums{};
    sums.ring_weight = 140;
    sums.ring_counts = draw(140 * background);
    for (int y = -4; y <= 4; ++y) {
        for (int x = -4; x <= 4; ++x) {
            const double squared_px = std::pow(x - centre_x, 2) + std::pow(y - centre_y, 2);
            if (squared_px > 16) continue;
            const int64_t value =
                draw(background + counts * (0.8 * gaussian(squared_px, core_px) + 0.2 * gaussian(squared_px, 1.3)));
            sums.counts += value;
            sums.weight = ++sums.pixels;
            sums.profile.add(static_cast<float>(std::exp(-squared_px / 2)), value, 1);
        }
    }
    Reflection reflection{.d_A = 2, .partiality = 1};
    integration::Finish{.gain = 1, .whole = true}(reflection, sums);
    return reflection;
}

TEST_CASE("strong reflections correct the fits of weak ones for a profile that is not the expected") {
    const double core_px = GENERATE(0.6, 1.0, 1.2);
    const auto [background, weak] = GENERATE(std::pair{0.02, 1.5}, std::pair{0.3, 3.0}, std::pair{20.0, 20.0});
    CAPTURE(core_px, background);
    std::mt19937 chance{7};
    constexpr size_t strong_ones = 300;
    constexpr size_t weak_ones = 6000;
    std::vector<Reflection> reflections(strong_ones + weak_ones);
    for (size_t i = 0; i < reflections.size(); ++i)
        reflections[i] = haloed_spot(i < strong_ones ? 2000 : weak, background, core_px, chance);
    integration::fit_profiles(reflections, 1);

    double error = 0, of_fits = 0, of_sums = 0, stated = 0;
    for (const Reflection& one : std::span{reflections}.last(weak_ones)) {
        error += (one.fitted - weak) / weak_ones;
        of_fits += std::pow(one.fitted - weak, 2) / weak_ones;
        of_sums += std::pow(one.intensity - weak, 2) / weak_ones;
        stated += one.fitted_variance / weak_ones;
    }
    CHECK(std::abs(error) < 0.08 * std::sqrt(of_fits));
    CHECK(of_fits < 0.8 * of_sums);
    CHECK(std::sqrt(stated / of_fits) == Approx(1).margin(0.15));
    for (const Reflection& one : std::span{reflections}.first(strong_ones))
        REQUIRE(std::abs(one.fitted - one.intensity) < 2 * std::sqrt(one.variance));
}

TEST_CASE("an empty region on an empty background, and an overload, have a finite fit") {
    std::mt19937 chance{1};
    std::array reflections{haloed_spot(1e-9, 1e-9, 1, chance), haloed_spot(900, 1, 1, chance)};
    reflections[1].flags |= Reflection::overloaded;
    integration::fit_profiles(reflections, 1);
    CHECK((reflections[0].fitted == 0 && reflections[0].fitted_variance == 1));
    CHECK(reflections[1].fitted == reflections[1].intensity);
    CHECK((reflections[1].flags & Reflection::profile_fitted) == 0);
}

TEST_CASE("a sweep's fits do not depend on the order of its frames, or on when they are taken") {
    constexpr uint32_t frames = 60;
    std::mt19937 chance{3};
    std::vector<std::vector<Reflection>> parts(frames);
    for (int32_t h = 0; h < 200; ++h) {
        const auto first = static_cast<uint32_t>(chance() % (frames - 12));
        const auto last = first + static_cast<uint32_t>(chance() % 12);
        for (uint32_t frame = first; frame <= last; ++frame) {
            Reflection& part = parts[frame].emplace_back(haloed_spot(1 + h % 40, 0.5, 0.7, chance));
            part.h = h;
            part.first_frame = first;
            part.last_frame = last;
            part.partiality = 1 / static_cast<float>(last - first + 1);
        }
    }
    std::vector<uint32_t> order(frames);
    std::iota(order.begin(), order.end(), 0);
    const auto fitted = [&](bool as_they_come) {
        sweep::Partials partials{{{1, 0, 0}, 0, radians(0.2)}, 1};
        std::vector<Reflection> all;
        for (const uint32_t frame : order) {
            partials.add(frame, parts[frame]);
            if (as_they_come) std::ranges::copy(partials.take_whole(), std::back_inserter(all));
        }
        CHECK((all.size() > 150) == as_they_come);
        std::ranges::copy(partials.take_all(), std::back_inserter(all));
        std::ranges::sort(all, {}, &Reflection::h);
        return all;
    };
    const std::vector<Reflection> at_the_end = fitted(false);
    CHECK(fitted(true) == at_the_end);
    std::ranges::shuffle(order, chance);
    CHECK(fitted(true) == at_the_end);
}

}  // namespace
}  // namespace beambroker::test
