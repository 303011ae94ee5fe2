#include "analysis/scattering/rows.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "analysis/scattering/results.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

using enum ValueType;

template <class Status>
std::string describe_all(Status last) {
    std::vector<std::string> parts;
    for (int status = 0; status <= static_cast<int>(last); ++status) {
        parts.push_back(std::to_string(status) + ": " + explain(static_cast<Status>(status)));
    }
    return join(parts, ". ");
}

/// Each is named by its dataset.
void add(ResultLayout& layout, const std::string& name, ValueType type, const std::string& unit,
         const std::string& description, size_t length = 0) {
    layout.add({name, "/entry/saxs/" + name, type, unit, description, length > 0 ? Shape::fixed : Shape::scalar,
                std::max<size_t>(length, 1)});
}

class Row {
public:
    Row(uint64_t frame, const LayoutPtr& layout)
        : result_{.frame_id = frame, .layout = layout, .values = std::vector<Value>(layout->columns.size())} {}

    Value& operator[](std::string_view name) { return result_.values[result_.layout->find(name)]; }
    ResultPtr done() { return std::make_shared<const FrameResult>(std::move(result_)); }

private:
    FrameResult result_;
};

/// Names and texts, for the exports.
std::vector<std::pair<std::string, std::string>> notes_on(const Reduced& average) {
    const Analysis& analysis = average.analysis;
    std::vector<std::pair<std::string, std::string>> notes{
        {"normalisation", average.recipe},
        {"buffer", average.buffer.empty() ? "none" : printable(average.buffer, 400)},
        {"frames",
         fmt::format("{} of those from {} to {}", analysis.averaged, analysis.frames.first, analysis.frames.last)}};
    if (analysis.averaged == 0) notes.pop_back();
    if (!average.second_buffer.empty()) notes.emplace_back("second_buffer", printable(average.second_buffer, 400));
    notes.insert(notes.end(), average.sample_notes.begin(), average.sample_notes.end());
    if (const auto& found = analysis.distances) {
        notes.emplace_back("pr",
                           fmt::format("Dmax {:.4g} A, Rg {:.5g} +- {:.2g} A, I(0) {:.5g} +- {:.2g}", found->d_max_A,
                                       found->rg_A, found->rg_error_A, found->i0, found->i0_error));
    }
    for (const auto& [key, mass] :
         {std::pair{"mass_kDa", analysis.masses.by_correlation_kDa}, {"mass_from_i0_kDa", analysis.masses.by_i0_kDa}}) {
        if (mass) notes.emplace_back(key, fmt::format("{:.4g}", *mass));
    }
    if (const auto& guinier = analysis.guinier) {
        notes.emplace_back("guinier", fmt::format("Rg {:.5g} +- {:.2g} A, I(0) {:.5g} +- {:.2g}{}", guinier->rg_A,
                                                  guinier->rg_error_A, guinier->i0, guinier->i0_error,
                                                  average.buffer.empty() ? " (no buffer subtracted)" : ""));
    }
    if (analysis.fit && analysis.fit->best) {
        const Solution& best = *analysis.fit->best;
        using namespace ellipsoid;
        if (best.model.kind->name != "ellipsoid") {
            notes.emplace_back("model", fmt::format("{}: {}, reduced chi2 {:.4g}", best.model.kind->name,
                                                    best.sizes_in_words(), best.reduced_chi2));
            return notes;
        }
        notes.emplace_back(
            "ellipsoid",
            fmt::format("polar radius {:.5g} +- {:.2g} A, equatorial {:.5g} +- {:.2g} A, reduced chi2 {:.4g}{}",
                        best.model.values[radius_polar], best.uncertainty[radius_polar],
                        best.model.values[radius_equatorial], best.uncertainty[radius_equatorial], best.reduced_chi2,
                        analysis.fit->rival ? "; another shape fits as well" : ""));
    }
    return notes;
}

}  // namespace

Rows::Rows(const Axes& axes, const char* unit, const ModelKind& kind) : kind_{kind} {
    ResultLayout frames{.settings_version = -1, .constants = {{"q", "/entry/saxs/q", "1/angstrom", axes.q_inv_A}}};
    add(frames, "status", int32, "", describe_all(FrameStatus::settings_changed));
    add(frames, "p_value", float64, "", "the chance of differing as much from the first frame by noise");
    add(frames, "divisor", float64, "", "by which the profile was divided");
    add(frames, "I", float32, unit, "normalised, less the buffer", axes.bins());
    add(frames, "I_errors", float32, unit, "standard error, with the buffer's", axes.bins());
    add(frames, "rg", float64, "angstrom", "radius of gyration by Guinier's line");
    add(frames, "rg_errors", float64, "angstrom", "its standard error");
    add(frames, "i0", float64, unit, "intensity at q = 0 by that line");
    add(frames, "i0_errors", float64, unit, "its standard error");
    frames_ = std::make_shared<const ResultLayout>(std::move(frames));

    const size_t parameter_count = kind.parameters.size();
    std::vector<std::string> names(parameter_count);
    std::ranges::transform(ModelKind::named(kind.name).parameters, names.begin(), &Parameter::name);
    ResultLayout fits{.settings_version = -2};
    add(fits, "fit/status", int32, "", describe_all(FitStatus::no_buffer));
    add(fits, "fit/radius_polar", float64, "angstrom", "along the axis");
    add(fits, "fit/radius_polar_errors", float64, "angstrom", "its standard error");
    add(fits, "fit/radius_equatorial", float64, "angstrom", "across the axis");
    add(fits, "fit/radius_equatorial_errors", float64, "angstrom", "its standard error");
    add(fits, "fit/reduced_chi2", float64, "", "of the fit");
    add(fits, "fit/parameters", float64, "", join(names, ", "), parameter_count);
    add(fits, "fit/parameters_errors", float64, "", "standard errors of those that are free", parameter_count);
    add(fits, "fit/rival", float64, "", "the parameters of another shape that fits about as well", parameter_count);
    fits_ = std::make_shared<const ResultLayout>(std::move(fits));
}

ResultPtr Rows::without_curve(uint64_t frame, FrameStatus status) const {
    Row row{frame, frames_};
    row["status"] = static_cast<int64_t>(status);
    return row.done();
}

ResultPtr Rows::of_skipped(uint64_t frame, double divisor) const {
    Row row{frame, frames_};
    row["divisor"] = divisor;
    return row.done();
}

ResultPtr Rows::of_frame(uint64_t frame, Average::Verdict verdict, double divisor, const Curve& curve,
                         const std::optional<Guinier>& guinier) const {
    Row row{frame, frames_};
    row["status"] = static_cast<int64_t>(verdict.accepted ? FrameStatus::averaged : FrameStatus::rejected);
    row["p_value"] = verdict.p_value;
    row["divisor"] = divisor;
    row["I"] = std::vector<float>(curve.intensity.begin(), curve.intensity.end());
    row["I_errors"] = std::vector<float>(curve.error.begin(), curve.error.end());
    if (!guinier) return row.done();
    row["rg"] = guinier->rg_A;
    row["rg_errors"] = guinier->rg_error_A;
    row["i0"] = guinier->i0;
    row["i0_errors"] = guinier->i0_error;
    return row.done();
}

ResultPtr Rows::of_fit(uint64_t frame, const Fit& fit) const {
    const auto list = [count = fits_->columns[fits_->find("fit/parameters")].length](const Values& values) {
        return std::vector<double>(values.data(), values.data() + count);
    };
    Row row{frame, fits_};
    row["fit/status"] = static_cast<int64_t>(fit.status);
    if (!fit.best) return row.done();
    const Spheroid outline = fit.best->model.outline();
    const Spheroid errors = fit.best->outline_uncertainty();
    row["fit/radius_polar"] = outline.polar;
    row["fit/radius_polar_errors"] = errors.polar;
    row["fit/radius_equatorial"] = outline.equatorial;
    row["fit/radius_equatorial_errors"] = errors.equatorial;
    row["fit/reduced_chi2"] = fit.best->reduced_chi2;
    if (fit.best->model.kind->name != kind_.name) return row.done();
    if (fit.rival) row["fit/rival"] = list(fit.rival->model.values);
    row["fit/parameters"] = list(fit.best->model.values);
    row["fit/parameters_errors"] = list(fit.best->uncertainty);
    return row.done();
}

std::vector<SeriesResult> results_of(const Report& report) {
    using Result = SeriesResult;
    if (report.water && report.water->absolute_scale)
        return {Result::number("/entry/saxs/absolute_scale_from_water", *report.water->absolute_scale)};
    if (!report.chromatogram) return {};
    const Chromatogram& run = *report.chromatogram;
    const std::string group = "/entry/saxs/sec/";
    return {Result::list(group + "frame", run.frame),
            Result::list(group + "intensity", run.intensity, unit_of_intensity(report.absolute)),
            Result::list(group + "rg", run.rg_A, "angstrom"),
            Result::list(group + "rg_errors", run.rg_errors_A, "angstrom"),
            Result::list(group + "mass", run.mass_kDa, "kDa"),
            Result::text(group + "analysis", dump(to_json(run)))};
}

std::vector<SeriesResult> results_of(const Reduced& average, const std::string& group_name) {
    const std::string unit = unit_of_intensity(average.absolute);
    const std::string group = "/entry/saxs/" + group_name + '/';
    std::vector<SeriesResult> results{SeriesResult::list(group + "I", average.curve.intensity, unit),
                                      SeriesResult::list(group + "I_errors", average.curve.error, unit),
                                      SeriesResult::text(group + "analysis", dump(to_json(average.analysis)))};
    if (group_name == "average")
        results.push_back(SeriesResult::text("/entry/saxs/buffer", valid_utf8(average.buffer)));
    if (group_name == "average" && !average.second_buffer.empty())
        results.push_back(SeriesResult::text("/entry/saxs/second_buffer", valid_utf8(average.second_buffer)));
    if (const std::optional<Distances>& found = average.analysis.distances) {
        results.push_back(SeriesResult::list(group + "r", found->r_A, "angstrom"));
        results.push_back(SeriesResult::list(group + "p", found->p));
        results.push_back(SeriesResult::list(group + "p_errors", found->p_errors));
    }
    const Curve& pattern = average.pattern;
    for (const auto& [name, values] : {std::pair{"q", &average.curve.qx},
                                       {"pattern/qx", &pattern.qx},
                                       {"pattern/qy", &pattern.qy},
                                       {"pattern/I", &pattern.intensity},
                                       {"pattern/I_errors", &pattern.error}}) {
        results.push_back(SeriesResult::list(group + name, *values).only_exported());
    }
    for (const auto& [name, text] : notes_on(average)) {
        results.push_back(SeriesResult::text(fmt::format("{}notes/{}", group, name), text).only_exported());
    }
    return results;
}

}  // namespace beambroker::saxs
