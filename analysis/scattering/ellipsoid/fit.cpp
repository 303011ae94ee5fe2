#include "analysis/scattering/ellipsoid/fit.hpp"

#include "analysis/scattering/ellipsoid/least_squares.hpp"
#include "analysis/scattering/guinier.hpp"

namespace beambroker::saxs {
namespace {

// Differences in χ², which grow with the reduced χ² where that is above 1.
constexpr double tie = 9;
constexpr double least_signal = 25;

PerParameter<Freedom> freedoms_for(const FitSettings& settings, bool oriented) {
    PerParameter<Freedom> freedoms = settings.freedoms;
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
        const bool usually = parameter == scale || parameter == background || parameter == radius_polar ||
                             parameter == radius_equatorial || parameter == azimuth_in(settings.model.form);
        freedoms[parameter].free =
            freedoms[parameter].free.value_or(usually) && (oriented || !is_about_angles(parameter));
    }
    return freedoms;
}

Solution solution_of(const LeastSquares& squares, const Trial& trial, bool has_errors) {
    Solution solution = squares.describe(trial);
    if (!has_errors) {
        for (double& uncertainty : solution.uncertainty) uncertainty *= std::sqrt(solution.reduced_chi2);
    }
    // A pattern looks the same after half a turn. In 2014, half a turn of phi alone mirrored it.
    const Form form = trial.model.form;
    for (const Parameter angle : {theta, phi}) {
        if (!solution.free[angle] || (angle == phi && form == Form::of_2014)) continue;
        double folded = std::remainder(solution.model.values[angle], 180);
        if (angle != azimuth_in(form)) folded = std::abs(folded);
        const Freedom& freedom = squares.freedoms()[angle];
        if (folded >= freedom.least && folded <= freedom.greatest) solution.model.values[angle] = folded;
    }
    return solution;
}

FitStatus fill_in(Fit& fit, const LeastSquares& squares, const Ellipsoid& given, bool has_errors) {
    if (fit.points < squares.free_count() + 2) return FitStatus::too_few_points;
    auto [first, other] = find_minima(squares, given, has_errors);
    // Where they tie but for rounding, as on a pattern, the prolate one is first.
    if (!first || (other && other->chi2 < first->chi2 * (1 - 1e-6) - 1e-5)) std::swap(first, other);
    const Trial& best = first.value();
    const auto degrees_of_freedom = static_cast<double>(fit.points - squares.free_count());
    const double noise = std::max(best.chi2 / degrees_of_freedom, has_errors ? 1.0 : 1e-12);
    const bool has_signal = squares.flat_chi2(best.model) - best.chi2 > least_signal * noise;
    if (squares.freedoms()[scale].free == true && !has_signal) return FitStatus::no_signal;
    if (!best.settled || !std::isfinite(best.chi2)) return FitStatus::not_converged;

    const Solution solution = solution_of(squares, best, has_errors);
    if (other && other->chi2 - best.chi2 < tie * noise &&
        std::abs(other->model.values[radius_polar] / best.model.values[radius_polar] - 1) > 0.01) {
        fit.rival = solution_of(squares, *other, has_errors);
    }
    fit.best = solution;
    fit.poor = has_errors && solution.reduced_chi2 > std::max(2.0, 1 + 5 * std::sqrt(2 / degrees_of_freedom));
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
        const bool is_inside = solution.free[parameter] && !solution.at_limit[parameter];
        if (is_inside && std::isnan(solution.uncertainty[parameter])) return FitStatus::undetermined;
    }
    return FitStatus::converged;
}

}  // namespace

Fit fit_ellipsoid(Model& model, const Curve& curve, const FitSettings& settings, const std::atomic<bool>* given_up) {
    const auto began = Clock::now();
    const Curve data = usable_points(curve);
    model.take_sectors_of(data);
    const PerParameter<Freedom> freedoms = freedoms_for(settings, data.oriented());
    const LeastSquares squares{
        model, data, freedoms, settings.precision, {began + from_seconds(settings.time_limit_s), given_up}};
    Fit fit{.oriented = curve.oriented(), .points = data.size()};
    try {
        fit.status = fill_in(fit, squares, settings.model, !curve.error.empty());
    } catch (const LeastSquares::TimeIsUp&) {
        fit.status = given_up != nullptr && *given_up ? FitStatus::skipped : FitStatus::time_limit;
    }
    fit.seconds = seconds_since(began);
    return fit;
}

}  // namespace beambroker::saxs
