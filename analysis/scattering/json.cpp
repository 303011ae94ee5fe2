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
    const Particles& model = solution.model;
    Json parameters;
    for (const size_t place : solution.shown(oriented)) {
        const Parameter& parameter = model.parameters()[place];
        parameters[parameter.name] = {{"value", model.values[place]},
                                      {"uncertainty", number_or_null(solution.uncertainty[place])},
                                      {"unit", parameter.unit},
                                      {"free", solution.free[place]},
                                      {"at_limit", solution.at_limit[place]}};
    }
    const bool has_axis = model.kind->body->has_axis;
    Json fields{{"model", model.kind->name},
                {"shape", !has_axis            ? "spherical"
                          : solution.prolate() ? "prolate"
                                               : "oblate"},
                {"radius_polar_A", model.outline().polar},
                {"radius_polar_uncertainty_A", number_or_null(solution.outline_uncertainty().polar)},
                {"radius_equatorial_A", model.outline().equatorial},
                {"radius_equatorial_uncertainty_A", number_or_null(solution.outline_uncertainty().equatorial)},
                {"chi2", solution.chi2},
                {"reduced_chi2", solution.reduced_chi2},
                {"nodes", oriented || !has_axis ? Json{} : Json(model.nodes)},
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

Json to_json(const Distances& distances) {
    return {{"d_max_A", distances.d_max_A},
            {"d_max_uncertainty_A", distances.d_max_error_A},
            {"rg_A", distances.rg_A},
            {"rg_uncertainty_A", distances.rg_error_A},
            {"i0", distances.i0},
            {"i0_uncertainty", distances.i0_error},
            {"background", distances.background},
            {"reduced_chi2", number_or_null(distances.reduced_chi2)}};
}

Json to_json(const Masses& masses) {
    return {{"mass_kDa", number_or_null(masses.by_correlation_kDa.value_or(NAN))},
            {"mass_from_i0_kDa", number_or_null(masses.by_i0_kDa.value_or(NAN))}};
}

Json to_json(const Fit& fit) {
    Json fields{{"status", name_of(fit.status)},
                {"reason", fit.status == FitStatus::converged ? Json{} : Json(explain(fit.status))},
                {"poor", fit.poor},
                {"smeared", fit.smeared},
                {"points", fit.points},
                {"time_s", fit.seconds}};
    fields.update(json_of(fit.best, fit.oriented));
    fields["rival"] = fit.rival ? json_of(fit.rival, fit.oriented) : Json{};
    return fields;
}

Json to_json(const Analysis& analysis) {
    Json fields{{"frames", Json::array({analysis.frames.first, analysis.frames.last})},
                {"averaged", analysis.averaged},
                {"guinier", described_or_null(analysis.guinier)},
                {"fit", described_or_null(analysis.fit)},
                {"pr", described_or_null(analysis.distances)}};
    fields.update(to_json(analysis.masses));
    return fields;
}

Json to_json(const Chromatogram& run) {
    Json peaks = Json::array();
    for (const Analysis& peak : run.peaks) peaks.push_back(to_json(peak));
    return {{"buffer_frames", run.buffer ? Json::array({run.buffer->first, run.buffer->last}) : Json{}},
            {"peaks", peaks},
            {"remark", text_or_null(run.remark)}};
}

Json to_json(const Report& report) {
    Json water;
    if (const auto& found = report.water) {
        water = {{"absolute_scale", number_or_null(found->absolute_scale.value_or(NAN))},
                 {"uncertainty", found->absolute_scale ? Json(found->error) : Json{}},
                 {"absent", text_or_null(found->absent)}};
    }
    return {{"role", report.role},
            {"buffer", text_or_null(report.buffer)},
            {"unit", unit_of_intensity(report.absolute)},
            {"averaged", report.averaged},
            {"rejected", report.rejected},
            {"unusable", report.unusable},
            {"fits", report.fits},
            {"fits_skipped", report.fits_skipped},
            {"latest", described_or_null(report.latest)},
            {"average", described_or_null(report.average)},
            {"sec", report.chromatogram ? to_json(*report.chromatogram) : Json{}},
            {"water", water}};
}

}  // namespace beambroker::saxs
