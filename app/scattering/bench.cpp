#include <random>

#include "analysis/scattering/fit/fit.hpp"
#include "app/cli/command_line.hpp"
#include "app/scattering/tools.hpp"

namespace beambroker::saxs {
namespace {

using namespace ellipsoid;

Curve curve_points() {
    Curve curve;
    for (int i = 0; i < 1000; ++i) curve.qx.push_back(0.005 + 0.295 * i / 999);
    return curve;
}

Curve pattern_points() {
    Curve pattern;
    for (int y = 0; y < 128; ++y) {
        for (int x = 0; x < 128; ++x) {
            pattern.qx.push_back(0.2 * (x - 63.5) / 63.5);
            pattern.qy.push_back(0.2 * (y - 63.5) / 63.5);
        }
    }
    return pattern;
}

class ScatteringMeasurement {
public:
    explicit ScatteringMeasurement(const bench::Context& context) : context_{context} {}

    void models(const char* name, const Curve& points) {
        Particles spread = settings_.model;
        spread.cutoff = 0;
        spread.values[radius_polar_pd] = spread.values[radius_equatorial_pd] = 0.1;
        spread.values[theta] = spread.values[phi] = 60;
        cpu_.set_points(points);
        chosen_.set_points(points);
        const std::vector<double> expected = cpu_.intensity(spread, Precision::full);
        for (const Precision precision : {Precision::single, Precision::full}) {
            const auto agrees = [&](double one, double other) {
                return std::abs(one / other - 1) < (precision == Precision::full ? 1e-9 : 1e-3);
            };
            add(precision == Precision::full ? "double" : "float", name, "35 x 35", "models/s",
                [&](Model& model) { return std::ranges::equal(model.intensity(spread, precision), expected, agrees); });
        }
    }

    void fits() {
        Curve points = curve_points();
        cpu_.set_points(points);
        std::mt19937_64 random{1};  // NOLINT(*-random-generator-seed,cert-msc*)
        std::vector<std::pair<Curve, double>> curves;
        for (const auto& [polar, equatorial] : {std::pair{60.0, 25.0}, {18.0, 45.0}, {110.0, 30.0}, {30.0, 42.0}}) {
            Particles truth = settings_.model;
            truth.values[radius_polar] = polar;
            truth.values[radius_equatorial] = equatorial;
            Curve curve{points.qx, {}, cpu_.intensity(truth, Precision::full)};
            const double noise_floor = 2e-4 * curve.intensity.front();
            for (double& value : curve.intensity) {
                curve.error.push_back(0.02 * value + noise_floor);
                value += std::normal_distribution{0.0, curve.error.back()}(random);
            }
            curves.emplace_back(curve, fit_model(cpu_, curve, settings_).best.value().chi2);
        }
        size_t next = 0;
        add("double", "1000 q", "no spread", "fits/s", [&](Model& model) {
            const auto& [curve, chi2] = curves[next++ % curves.size()];
            const Fit fit = fit_model(model, curve, settings_);
            return fit.best && std::abs(fit.best->chi2 - chi2) < 0.01;
        });
    }

private:
    /// Does the work once, and says whether its result is right.
    using Trial = std::function<bool(Model&)>;

    double rate(Model& model, const Trial& trial) {
        trial(model);
        const auto began = Clock::now();
        double count = 0;
        for (bool more = true; more; more = seconds_since(began) < context_.options.seconds / 2) {
            count += 1;
            context_.report.count_result(trial(model));
        }
        return count / seconds_since(began);
    }

    void add(const char* precision, const char* points, const char* radii, const char* unit, const Trial& trial) {
        bench::Row row{"saxs", precision, points, radii, rate(chosen_, trial), unit};
        if (context_.compute.use_gpu) row.details = {{"one_core_per_s", rate(cpu_, trial)}};
        context_.report.rows.push_back(std::move(row));
    }

    const bench::Context& context_;
    const FitSettings settings_{.time_limit_s = 600};
    Model cpu_{false, context_.fallbacks};
    Model chosen_{context_.compute.use_gpu, context_.fallbacks};
};

/// The ellipsoid with 35 x 35 radii at 1000 values of q and on a pattern of 128 x 128, and whole fits of a noisy curve
/// of 1000 points.
void measure_scattering(const bench::Context& context) {
    ScatteringMeasurement measurement{context};
    measurement.models("1000 q", curve_points());
    measurement.models("128 x 128", pattern_points());
    measurement.fits();
}

}  // namespace

void add_benchmark(cli::CommandLine& line) {
    line.benchmarks.push_back({"saxs", measure_scattering});
}

}  // namespace beambroker::saxs
