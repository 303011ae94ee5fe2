#include <iostream>

#include <fmt/core.h>

#include "analysis/scattering/fit/fit.hpp"
#include "analysis/scattering/guinier.hpp"
#include "analysis/scattering/settings.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/session.hpp"

namespace beambroker::test {
namespace {

using namespace saxs;
using namespace saxs::ellipsoid;

FitSettings fit_settings(const std::string& parameters, const std::string& other = "cutoff=0") {
    const std::string group = "analysis.saxs.fit.";
    return settings_with({group + "parameters=" + parameters, group + "time_limit_s=600", group + other})
        ->analysis.get<saxs::Settings>()
        .fit;
}

/// On the processor that this test program is for.
struct ModelBench {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    Model model{engines_on_gpu(), fallbacks};

    std::vector<double> intensity(const Curve& points, const Particles& particles,
                                  Precision precision = Precision::full) {
        model.set_points(points);
        std::vector<double> values = model.intensity(particles, precision);
        CHECK(fallbacks.count(gpu::Fallback::model) == 0);
        return values;
    }

    /// With errors of 1%, and a ten-thousandth of the greatest intensity.
    Curve measure(Curve points, const std::string& parameters, unsigned seed = 1) {
        std::mt19937 random{seed};
        points.intensity = intensity(points, fit_settings(parameters).model);
        const double floor = 1e-4 * std::ranges::max(points.intensity);
        for (double& value : points.intensity) {
            points.error.push_back(0.01 * value + floor);
            value += std::normal_distribution{0.0, points.error.back()}(random);
        }
        return points;
    }

    Fit fit(const Curve& curve, const std::string& parameters = "{}", const std::string& other = "cutoff=0") {
        return fit_model(model, curve, fit_settings(parameters, other));
    }
};

Curve line_of(double first, double last, int count) {
    Curve curve;
    for (int i = 0; i < count; ++i) curve.qx.push_back(std::lerp(first, last, i / (count - 1.0)));
    return curve;
}

Curve square_of(double reach, int side) {
    Curve pattern;
    for (const double y : line_of(-reach, reach, side).qx) {
        for (const double x : line_of(-reach, reach, side).qx) {
            pattern.qx.push_back(x);
            pattern.qy.push_back(y);
        }
    }
    return pattern;
}

void check_value(const Solution& solution, size_t parameter, double truth) {
    CAPTURE(solution.model.parameters()[parameter].name, solution.model.values[parameter],
            solution.uncertainty[parameter]);
    CHECK(std::abs(solution.model.values[parameter] - truth) < 4 * solution.uncertainty[parameter]);
    CHECK(solution.uncertainty[parameter] < 0.1 * std::abs(truth));
}

TEST_CASE("the ellipsoid has sasmodels' values") {
    ModelBench bench;
    const Precision precision = GENERATE(Precision::full, Precision::single);
    const auto check = [&](const Curve& points, const std::string& parameters, const std::vector<double>& expected) {
        const std::vector<double> found = bench.intensity(points, fit_settings(parameters).model, precision);
        for (size_t i = 0; i < expected.size(); ++i)
            CHECK(found[i] == Approx(expected[i]).epsilon(precision == Precision::full ? 3e-8 : 1e-4));
    };
    const Curve three{{0.005, 0.05, 0.2}};
    check(three, "{}", {7121.298055, 54.85258470, 0.2122438619});
    check(three, R"({"radius_polar_pd": 0.1, "radius_equatorial_pd": 0.1})", {7254.150358, 54.83138514, 0.2282786637});
    check({{0.1 * std::cos(radians(30))}, {0.05}}, R"({"theta": 80, "phi": 10})", {1.7413467});
    check({{0.03}, {-0.01}},
          R"({"theta": 60, "phi": 60, "radius_polar_pd": 0.1, "radius_equatorial_pd": 0.1, "theta_pd": 10, "phi_pd": 10,
              "radius_polar_pd_n": 10, "radius_equatorial_pd_n": 10, "theta_pd_n": 10, "phi_pd_n": 10})",
          {2.509760986});
    check({{0}}, "{}", {1e-4 * 9 * 4 * std::numbers::pi / 3 * 20 * 400 * 400 + 0.001});
    check(three, R"({"radius_polar": 0})", {0.001, 0.001, 0.001});
    check(three, R"({"radius_polar_pd_max": 10})", {0.001, 0.001, 0.001});
}

TEST_CASE("over 200 random ellipsoids, floats and doubles give what the CPU does in doubles") {
    ModelBench bench;
    Model on_cpu{false, bench.fallbacks};
    std::mt19937 random{2};
    const auto between = [&](double low, double high) { return std::uniform_real_distribution{low, high}(random); };
    std::array<double, 2> worst{};
    for (int set = 0; set < 200; ++set) {
        Particles particles =
            fit_settings(set % 4 == 0 ? R"({"sldEll": 4e-6, "background": 0.001})" : "{}", "cutoff=1e-5").model;
        for (const size_t parameter : {radius_polar, radius_equatorial, theta, phi}) {
            const bool angle = particles.parameters()[parameter].is_about_angles();
            particles.values[parameter] = angle ? between(-180, 180) : std::exp(between(std::log(5), std::log(1000)));
            particles.values[particles.parameters()[parameter].width] =
                random() % 2 == 0 ? 0 : between(0, angle ? 30 : 0.4);
            particles.samplings[parameter].points = 2 + random() % 6;
        }
        for (const Curve& points : {line_of(0, 0.3, 131), square_of(0.2, 13)}) {
            on_cpu.set_points(points);
            const std::vector<double> expected = on_cpu.intensity(particles, Precision::full);
            for (const Precision precision : {Precision::single, Precision::full}) {
                const std::vector<double> found = bench.intensity(points, particles, precision);
                double& most = worst.at(static_cast<size_t>(precision));
                for (size_t i = 0; i < found.size(); ++i) {
                    const double error = std::abs(found[i] / expected[i] - 1);
                    most = error <= most ? most : error;
                }
            }
        }
    }
    std::cout << "ellipsoid: largest error " << worst[0] << " in floats and " << worst[1] << " in doubles\n";
    CHECK(worst[0] < 1e-3);
    CHECK(worst[1] < 1e-9);
}

TEST_CASE("each body, alone, among hard spheres and smeared, gives what the CPU does in doubles") {
    ModelBench bench;
    Model on_cpu{false, bench.fallbacks};
    Curve smeared = line_of(0.004, 0.4, 150);
    for (const double q : smeared.qx) smeared.resolution.push_back(0.001 + 0.05 * q);
    for (const Body& body : all_bodies()) {
        for (const char* among : {"", "@hardsphere"}) {
            Particles particles = fit_settings("{}", fmt::format("model={}{}", body.name, among)).model;
            for (const Parameter& parameter : particles.parameters()) {
                if (parameter.role == Parameter::Role::length) particles.values[parameter.width] = 0.1;
            }
            for (Sampling& sampling : particles.samplings) sampling.points = 9;
            for (const Curve& points : {line_of(0, 0.5, 131), smeared, square_of(0.2, 13)}) {
                CAPTURE(particles.kind->name, points.size());
                on_cpu.set_points(points);
                const std::vector<double> expected = on_cpu.intensity(particles, Precision::full);
                for (const auto& [precision, tolerance] :
                     {std::pair{Precision::full, 1e-9}, {Precision::single, 1e-3}}) {
                    const std::vector<double> found = bench.intensity(points, particles, precision);
                    for (size_t i = 0; i < found.size(); ++i)
                        REQUIRE(found[i] == Approx(expected[i]).epsilon(tolerance));
                }
            }
        }
    }
}

TEST_CASE("a fit finds its own start, for rods, discs and what lies between, with or without a Guinier range",
          "[many-fits]") {
    ModelBench bench;
    const auto [polar, equatorial] =
        GENERATE(std::pair{60, 25}, std::pair{15, 50}, std::pair{200, 18}, std::pair{12, 150}, std::pair{48, 36});
    const double first_q = GENERATE(0.003, 0.04);
    const Curve curve = bench.measure(
        line_of(first_q, 0.35, 250),
        fmt::format(R"({{"radius_polar": {}, "radius_equatorial": {}, "scale": 0.01}})", polar, equatorial));
    CAPTURE(polar, equatorial, first_q);
    const Fit fit = bench.fit(curve);
    REQUIRE(fit.best);
    CHECK(fit.best->reduced_chi2 < 1.3);
    if (first_q * std::max(polar, equatorial) > 3) return;  // the longer radius hardly shows
    CHECK(fit.status == FitStatus::converged);
    const Solution& found = fit.rival && fit.best->prolate() != (polar > equatorial) ? *fit.rival : *fit.best;
    check_value(found, radius_polar, polar);
    check_value(found, radius_equatorial, equatorial);
    check_value(found, scale, 0.01);
}

TEST_CASE("deep minima with small errors, and too few nodes, do not keep a fit from the truth", "[many-fits]") {
    ModelBench bench;
    const auto [polar, equatorial] =
        GENERATE(std::pair{50, 50}, std::pair{212, 205}, std::pair{100, 167}, std::pair{20, 600});
    const std::string truth = fmt::format(R"({{"radius_polar": {}, "radius_equatorial": {}}})", polar, equatorial);
    Curve curve = line_of(0.005, 0.3, 200);
    curve.intensity = bench.intensity(curve, fit_settings(truth, "nodes=1000").model);
    for (const double value : curve.intensity) curve.error.push_back(0.02 * value);
    const Fit fit = bench.fit(curve);
    CAPTURE(truth);
    CHECK(fit.best.value().model.values[radius_polar] == Approx(polar).epsilon(0.002));
    CHECK(fit.best->model.values[radius_equatorial] == Approx(equatorial).epsilon(0.002));
}

TEST_CASE("the rival is reported where the range of q cannot tell the shapes apart, and only there", "[many-fits]") {
    ModelBench bench;
    const std::string truth = R"({"radius_polar": 50, "radius_equatorial": 32})";
    CHECK_FALSE(bench.fit(bench.measure(line_of(0.005, 0.4, 400), truth)).rival);
    const Fit tie = bench.fit(bench.measure(line_of(0.005, 0.09, 60), truth));
    REQUIRE(tie.rival);
    CHECK(tie.rival->prolate() != tie.best.value().prolate());
    CHECK(tie.rival->chi2 >= tie.best->chi2);
}

TEST_CASE("parameters can be fixed, freed and bounded", "[many-fits]") {
    ModelBench bench;
    const Curve curve = bench.measure(
        line_of(0.005, 0.35, 150),
        R"({"radius_polar": 70, "radius_equatorial": 25, "radius_equatorial_pd": 0.12, "radius_equatorial_pd_n": 15})");
    const Solution spread =
        bench.fit(curve, R"({"radius_equatorial_pd": {}, "radius_equatorial_pd_n": 15, "background": 0.001})")
            .best.value();
    check_value(spread, radius_polar, 70);
    check_value(spread, radius_equatorial_pd, 0.12);
    CHECK((spread.model.values[background] == 0.001 && !spread.free[background]));

    const Solution bounded =
        bench.fit(curve, R"({"radius_polar": {"min": 30, "max": 60}, "radius_equatorial": {"max": 30}})").best.value();
    CHECK((bounded.model.values[radius_polar] == 60 && bounded.at_limit[radius_polar]));
    CHECK(std::isnan(bounded.uncertainty[radius_polar]));

    CHECK(bench.fit(curve, R"({"sld": {}})").status == FitStatus::undetermined);
    const Fit in_floats = bench.fit(curve, "{}", "precision=float");
    CHECK(in_floats.best.value().chi2 == Approx(bench.fit(curve).best.value().chi2).epsilon(1e-3));
}

TEST_CASE("a pattern gives the radii and the azimuth, in either form", "[many-fits]") {
    ModelBench bench;
    const Curve pattern =
        bench.measure(square_of(0.15, 30), R"({"radius_polar": 90, "radius_equatorial": 30, "phi": -35})");
    const Fit fit = bench.fit(pattern);
    check_value(fit.best.value(), radius_polar, 90);
    check_value(*fit.best, radius_equatorial, 30);
    check_value(*fit.best, phi, -35);
    // A disc seen edge-on gives the same pattern.
    check_value(fit.rival.value(), phi, 55);
    check_value(bench.fit(pattern, R"({"sldEll": 4e-6})").best.value(), theta, -35);
}

TEST_CASE("a fit that fails says why, has no values, and leaves the next as it would be", "[many-fits]") {
    ModelBench bench;
    const Curve good = bench.measure(line_of(0.005, 0.3, 100), R"({"radius_polar": 60, "radius_equatorial": 25})");
    const PerParameter<double> expected = bench.fit(good).best.value().model.values;
    const auto status_of = [&](const Curve& curve, const std::string& other = "cutoff=0") {
        const Fit fit = bench.fit(curve, "{}", other);
        CHECK_FALSE(fit.best);
        CHECK(bench.fit(good).best.value().model.values == expected);
        return fit.status;
    };
    const auto filled = [&](double intensity, double error) {
        return Curve{good.qx, {}, std::vector(good.size(), intensity), std::vector(good.size(), error)};
    };
    CHECK(status_of({}) == FitStatus::too_few_points);
    CHECK(status_of(filled(std::nan(""), 1)) == FitStatus::too_few_points);
    CHECK(status_of(filled(0, 0)) == FitStatus::too_few_points);
    CHECK(status_of(filled(0, 1)) == FitStatus::no_signal);
    CHECK(status_of(filled(1e300, 1e-100)) == FitStatus::no_signal);
    CHECK(status_of(bench.measure(line_of(0.005, 0.3, 100), R"({"scale": 0})")) == FitStatus::no_signal);
    CHECK(status_of(good, "time_limit_s=1e-6") == FitStatus::time_limit);
}

TEST_CASE("Guinier's line gives Rg and I(0), past points that the beam stop has spoilt") {
    ModelBench bench;
    Curve curve =
        bench.measure(line_of(0.004, 0.3, 600), R"({"radius_polar": 45, "radius_equatorial": 25, "background": 0})");
    for (size_t i = 0; i < 4; ++i) curve.intensity[i] *= 1.5;
    curve.intensity[9] = std::nan("");
    const Guinier found = find_guinier(curve).value();
    CHECK(found.rg_A == Approx(std::sqrt((45 * 45 + 2 * 25 * 25) / 5.0)).epsilon(0.02));
    CHECK(found.i0 == Approx(1e-4 * 9 * 4 * std::numbers::pi / 3 * 45 * 25 * 25).epsilon(0.01));
    CHECK((found.q_min_inv_A > curve.qx[3] && found.q_max_inv_A * found.rg_A <= 1.3));
    CHECK_FALSE(find_guinier(bench.measure(line_of(0.004, 0.3, 600), R"({"scale": 0})")));
}

}  // namespace
}  // namespace beambroker::test
