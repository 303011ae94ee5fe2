#include "analysis/scattering/fit/fit.hpp"

#include "analysis/scattering/fit/least_squares.hpp"
#include "analysis/scattering/guinier.hpp"

namespace beambroker::saxs {
namespace {

// Differences in χ², which grow with the reduced χ² where that is above 1.
constexpr double tie = 9;
constexpr double least_signal = 25;

PerParameter<Freedom> freedoms_for(const FitSettings& settings, bool oriented) {
    PerParameter<Freedom> freedoms = settings.freedoms;
    for (size_t place = 0; const Parameter& parameter : settings.model.parameters()) {
        std::optional<bool>& free = freedoms[place++].free;
        free = free.value_or(parameter.usually_free) && (oriented || !parameter.is_about_angles());
    }
    return freedoms;
}

Solution solution_of(const LeastSquares& squares, const Trial& trial, bool has_errors) {
    Solution solution = squares.describe(trial);
    if (!has_errors) {
        for (double& uncertainty : solution.uncertainty) uncertainty *= std::sqrt(solution.reduced_chi2);
    }
    const ModelKind& kind = *trial.model.kind;
    if (kind.effective_radius != 0)
        solution.model.values[kind.effective_radius] = Terms::of(trial.model, false).effective_radius_A;
    // A pattern looks the same after half a turn. In 2014, half a turn of phi alone mirrored it.
    for (const size_t angle : {kind.theta, kind.phi}) {
        if (angle == 0 || !solution.free[angle] || (angle == kind.phi && kind.form == Form::of_2014)) continue;
        double folded = std::remainder(solution.model.values[angle], 180);
        if (angle != kind.azimuth()) folded = std::abs(folded);
        const Freedom& freedom = squares.freedoms()[angle];
        if (folded >= freedom.least && folded <= freedom.greatest) solution.model.values[angle] = folded;
    }
    return solution;
}

FitStatus fill_in(Fit& fit, const LeastSquares& squares, const Particles& given, bool has_errors) {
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
        std::abs(other->model.outline().polar / best.model.outline().polar - 1) > 0.01) {
        fit.rival = solution_of(squares, *other, has_errors);
    }
    fit.best = solution;
    fit.poor = has_errors && solution.reduced_chi2 > std::max(2.0, 1 + 5 * std::sqrt(2 / degrees_of_freedom));
    for (size_t parameter = 0; parameter < most_parameters; ++parameter) {
        const bool is_inside = solution.free[parameter] && !solution.at_limit[parameter];
        if (is_inside && std::isnan(solution.uncertainty[parameter])) return FitStatus::undetermined;
    }
    return FitStatus::converged;
}

}  // namespace

Fit fit_model(Model& model, const Curve& curve, const FitSettings& settings, const std::atomic<bool>* given_up) {
    const auto began = Clock::now();
    Curve data = usable_points(curve);
    if (!settings.smear) data.resolution.clear();
    model.take_sectors_of(data);
    const PerParameter<Freedom> freedoms = freedoms_for(settings, data.oriented());
    const LeastSquares squares{
        model, data, freedoms, settings.precision, {began + from_seconds(settings.time_limit_s), given_up}};
    Fit fit{.oriented = curve.oriented(), .smeared = data.has_resolution(), .points = data.size()};
    try {
        fit.status = fill_in(fit, squares, settings.model, !curve.error.empty());
    } catch (const LeastSquares::TimeIsUp&) {
        fit.status = given_up != nullptr && *given_up ? FitStatus::skipped : FitStatus::time_limit;
    }
    fit.seconds = seconds_since(began);
    return fit;
}

}  // namespace beambroker::saxs
