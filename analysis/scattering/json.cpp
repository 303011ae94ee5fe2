#include "core/json.hpp"

#include <nlohmann/json.hpp>

#include "analysis/scattering/results.hpp"

namespace beambroker::saxs {
namespace {

Json number_or_null(double number) {
    return std::isfinite(number) ? Json(number) : Json{};
}

template <class T>
Json described_or_null(const std::optional<T>& value) {
    return value ? to_json(*value) : Json{};
}

/// It has all its keys even without a solution.
Json json_of(const std::optional<Solution>& found, bool oriented) {
    const Solution solution = found.value_or(Solution{});
    const Ellipsoid& model = solution.model;
    Json parameters;
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
        const bool no_spread =
            parameter >= radius_polar_pd && model.values[parameter] == 0 && !solution.free[parameter];
        if (no_spread || (is_about_angles(parameter) && !oriented)) continue;
        parameters[name_of(parameter, model.form)] = {{"value", model.values[parameter]},
                                                      {"uncertainty", number_or_null(solution.uncertainty[parameter])},
                                                      {"unit", unit_of(parameter, model.form)},
                                                      {"free", solution.free[parameter]},
                                                      {"at_limit", solution.at_limit[parameter]}};
    }
    Json fields{{"shape", solution.prolate() ? "prolate" : "oblate"},
                {"radius_polar_A", model.values[radius_polar]},
                {"radius_polar_uncertainty_A", number_or_null(solution.uncertainty[radius_polar])},
                {"radius_equatorial_A", model.values[radius_equatorial]},
                {"radius_equatorial_uncertainty_A", number_or_null(solution.uncertainty[radius_equatorial])},
                {"chi2", solution.chi2},
                {"reduced_chi2", solution.reduced_chi2},
                {"nodes", oriented ? Json{} : Json(model.nodes)},
                {"parameters", parameters}};
    if (!found) std::fill(fields.begin(), fields.end(), nullptr);
    return fields;
}

}  // namespace

Json to_json(const Guinier& guinier) {
    return {{"rg_A", guinier.rg_A},
            {"rg_uncertainty_A", guinier.rg_error_A},
            {"i0", guinier.i0},
            {"i0_uncertainty", guinier.i0_error},
            {"q_min_inv_A", guinier.q_min_inv_A},
            {"q_max_inv_A", guinier.q_max_inv_A},
            {"points", guinier.points},
            {"reduced_chi2", guinier.reduced_chi2}};
}

Json to_json(const Fit& fit) {
    Json fields{{"status", name_of(fit.status)},
                {"reason", fit.status == FitStatus::converged ? Json{} : Json(explain(fit.status))},
                {"poor", fit.poor},
                {"points", fit.points},
                {"time_s", fit.seconds}};
    fields.update(json_of(fit.best, fit.oriented));
    fields["rival"] = fit.rival ? json_of(fit.rival, fit.oriented) : Json{};
    return fields;
}

Json to_json(const Analysis& analysis) {
    return {{"frames", Json::array({analysis.frames.first, analysis.frames.last})},
            {"averaged", analysis.averaged},
            {"guinier", described_or_null(analysis.guinier)},
            {"fit", described_or_null(analysis.fit)}};
}

Json to_json(const Report& report) {
    return {{"role", report.is_buffer ? "buffer" : "sample"},
            {"buffer", text_or_null(report.buffer)},
            {"unit", unit_of_intensity(report.absolute)},
            {"averaged", report.averaged},
            {"rejected", report.rejected},
            {"unusable", report.unusable},
            {"fits", report.fits},
            {"fits_skipped", report.fits_skipped},
            {"latest", described_or_null(report.latest)},
            {"average", described_or_null(report.average)}};
}

}  // namespace beambroker::saxs
