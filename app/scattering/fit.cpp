#include "analysis/scattering/fit/fit.hpp"

#include "analysis/scattering/guinier.hpp"
#include "analysis/scattering/results.hpp"
#include "analysis/scattering/settings.hpp"
#include "app/scattering/curve_options.hpp"
#include "app/scattering/fit_plot.hpp"
#include "app/scattering/lone_model.hpp"
#include "app/scattering/tools.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

struct FitOptions : CurveOptions {
    std::optional<std::string> model;
    bool unsmeared = false;
    std::vector<std::string> fixed;     ///< NAME=VALUE
    std::vector<std::string> free;      ///< NAME, or NAME=START
    std::vector<std::string> limits;    ///< NAME=MIN:MAX
    std::vector<std::string> excluded;  ///< AXIS=FROM:TO
    std::optional<std::string> svg;
    bool json = false;
};

/// "NAME=TEXT", or only the name.
std::pair<std::string, std::string> parted(const std::string& argument) {
    const size_t equals = std::min(argument.find('='), argument.size());
    return {argument.substr(0, equals), argument.substr(std::min(equals + 1, argument.size()))};
}

double number_from(const std::string& text, const std::string& argument, const char* form) {
    const std::optional<double> number = parse_number(text);
    if (!number) fail("\"{}\" is not of the form {}", printable(argument), form);
    return *number;
}

/// "FROM:TO", of which either may be left out.
std::array<std::optional<double>, 2> range_in(const std::string& argument, const char* form) {
    const std::string text = parted(argument).second;
    const size_t colon = text.find(':');
    if (colon == std::string::npos) fail("\"{}\" is not of the form {}", printable(argument), form);
    const auto end_in = [&](const std::string& part) {
        return part.empty() ? std::nullopt : std::optional{number_from(part, argument, form)};
    };
    return {end_in(text.substr(0, colon)), end_in(text.substr(colon + 1))};
}

void add_assignments(const FitOptions& options, SettingsSources& sources) {
    Json parameters = Json::object();
    for (const std::string& argument : options.free) {
        const auto [name, start] = parted(argument);
        parameters[name] =
            start.empty() ? Json::object() : Json{{"start", number_from(start, argument, "NAME or NAME=START")}};
    }
    for (const std::string& argument : options.limits) {
        const auto [least, greatest] = range_in(argument, "NAME=MIN:MAX");
        if (least) parameters[parted(argument).first]["min"] = *least;
        if (greatest) parameters[parted(argument).first]["max"] = *greatest;
    }
    for (const std::string& argument : options.fixed) {
        const auto [name, value] = parted(argument);
        if (parameters.value(name, Json{}).is_object()) fail("{} cannot be both fixed and free", printable(name));
        parameters[name] = number_from(value, argument, "NAME=VALUE");
    }
    sources.defaults.emplace_back("analysis.saxs.fit.time_limit_s=600");
    sources.assignments.push_back("analysis.saxs.fit.parameters=" + dump(parameters));
    if (options.model) sources.assignments.push_back(assignment("analysis.saxs.fit.model", *options.model));
    if (options.unsmeared) sources.assignments.emplace_back("analysis.saxs.fit.smear=false");
    options.assign(sources);
}

Curve without(const Curve& curve, const std::string& argument) {
    constexpr const char* form = "q=FROM:TO, qx=FROM:TO or qy=FROM:TO";
    const std::string axis = parted(argument).first;
    const std::array range = range_in(argument, form);
    if (axis != "q" && axis != "qx" && axis != "qy") fail("\"{}\" is not of the form {}", printable(argument), form);
    if (axis != "q" && !curve.oriented()) fail("only a pattern has {}", axis);
    if (range[0] && range[1] && range[0] >= range[1])
        fail("\"{}\" must go from the lesser to the greater", printable(argument));
    return curve.only([&](size_t i) {
        const double value = axis == "q" ? curve.q(i) : (axis == "qx" ? curve.qx : curve.qy)[i];
        return value < range[0].value_or(value) || value > range[1].value_or(value);
    });
}

std::string table_of(const Solution& solution, bool oriented) {
    std::string text;
    for (const size_t parameter : solution.shown(oriented)) {
        const double value = solution.model.values[parameter];
        const Parameter& known = solution.model.parameters()[parameter];
        std::string remark = solution.at_limit[parameter] ? "at its limit"
                             : solution.free[parameter]   ? "undetermined"
                                                          : "fixed";
        const ModelKind& kind = *solution.model.kind;
        if (parameter == kind.effective_radius && parameter != 0 &&
            solution.model.values[kind.effective_radius_mode] > 0)
            remark = "from the size";
        if (std::isfinite(solution.uncertainty[parameter]))
            remark = fmt::format("+- {:.2g}", solution.uncertainty[parameter]);
        const std::string line = fmt::format("{:22}{:>13.6g}  {:14}{}", known.name, value, remark, known.unit);
        text += fmt::format("  {}\n", trim(line));
    }
    return text;
}

std::string fit_text(const Fit& fit, const std::optional<Guinier>& guinier, bool lacks_buffer) {
    std::string text =
        guinier
            ? fmt::format("Guinier: Rg {:.4g} +- {:.2g} A, I(0) {:.4g} +- {:.2g}, from q = {:.3g} to {:.3g} 1/A{}\n",
                          guinier->rg_A, guinier->rg_error_A, guinier->i0, guinier->i0_error, guinier->q_min_inv_A,
                          guinier->q_max_inv_A, lacks_buffer ? " (no buffer subtracted)" : "")
            : "Guinier: no straight range below q Rg = 1.3\n";
    const auto describe = [&](const char* title, const Solution& solution) {
        return fmt::format("\n{} {}, reduced chi2 {:.5g} over {} points{}\n{}", title, solution.title(),
                           solution.reduced_chi2, fit.points, fit.smeared ? ", smeared by the file's resolution" : "",
                           table_of(solution, fit.oriented));
    };
    if (fit.best) text += describe("Best fit:", *fit.best);
    if (fit.rival) text += describe("It ties with", *fit.rival);
    if (fit.status != FitStatus::converged)
        text += fmt::format("\n{}: {}\n", fit.best ? "Note" : "No fit", explain(fit.status));
    return text;
}

int fit_curve(SettingsSources sources, const FitOptions& options) {
    add_assignments(options, sources);
    const SettingsPtr settings = load_settings(sources);
    const Settings& wanted = settings->analysis.get<Settings>();
    std::vector<std::string> warnings;
    auto [curve, lacks_buffer] = options.read(wanted, warnings);
    if (!wanted.fit.smear) curve.resolution.clear();
    for (const std::string& argument : options.excluded) curve = without(curve, argument);

    LoneModel lone{settings->compute};
    const Fit fit = fit_model(lone.model, curve, wanted.fit);
    const std::optional<Guinier> guinier = find_guinier(curve);
    std::ranges::copy(lone.problems.summary().lines, std::back_inserter(warnings));
    if (fit.poor) warnings.emplace_back("the model does not fit within the errors, so the uncertainties are too small");
    if (curve.error.empty())
        warnings.emplace_back("it has no errors, so 1% is assumed, and the uncertainties come from the scatter");
    if (fit.points < curve.size()) {
        warnings.push_back(fmt::format("{} points are left out, for they lack an intensity or an error above 0",
                                       curve.size() - fit.points));
    }
    if (options.json) {
        Json fields{{"file", options.file}, {"dimensions", curve.oriented() ? 2 : 1}};
        fields.update(to_json(fit));
        fields["guinier"] = guinier ? to_json(*guinier) : Json{};
        if (lacks_buffer) warnings.emplace_back("no buffer was subtracted from this curve");
        fields["warnings"] = warnings;
        cli::show(stdout, dump(fields, 2) + '\n');
    } else {
        for (const std::string& warning : warnings) cli::show(stderr, fmt::format("warning: {}\n", warning));
        cli::show(stdout, fit_text(fit, guinier, lacks_buffer));
    }
    if (options.svg) {
        std::error_code unlike;
        if (std::filesystem::equivalent(*options.svg, options.file, unlike))
            fail("the plot would replace the curve, {}", options.file);
        const Curve points = usable_points(curve);
        lone.model.set_points(points);
        const std::vector<double> fitted =
            fit.best ? lone.model.intensity(fit.best->model, wanted.fit.precision) : std::vector<double>{};
        replace_file(*options.svg, bytes_of(plot_of(points, fitted, fit, Path{options.file}.filename())));
    }
    return fit.best ? cli::exit_ok : cli::exit_incomplete;
}

}  // namespace

void add_fit(cli::CommandLine& line) {
    auto& options = line.keep<FitOptions>();
    auto& fit = line.command_with_settings("fit", "Fit a model to a small-angle scattering curve or pattern",
                                           [&] { return fit_curve(line.sources, options); });
    const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* form, const char* help) {
        fit.add_option(name, list, help)->type_name(form)->allow_extra_args(false);
    };
    options.add_to(fit, "Columns of q, I, error and dq or of qx, qy, I and error; or NXcanSAS, canSAS XML or PDH");
    fit.add_option("--model", options.model,
                   "ellipsoid [default], sphere, cylinder, core_shell_sphere or core_shell_ellipsoid; add @hardsphere "
                   "for a structure factor")
        ->type_name("NAME");
    fit.add_flag("--no-smearing", options.unsmeared, "Do not smear the model by the file's resolution");
    add_list("--fix", options.fixed, "NAME=VALUE", "Hold a parameter, by its name in sasmodels");
    add_list("--free", options.free, "NAME[=START]",
             "Fit a parameter [the sizes, scale and background; in 2D also phi]");
    add_list("--limits", options.limits, "NAME=MIN:MAX", "Fit a parameter within these");
    fit.add_option("--dimensions", options.dimensions, "Whether it is a curve or a pattern [as it looks]")
        ->check(CLI::IsMember({1, 2}));
    add_list("--exclude", options.excluded, "AXIS=FROM:TO", "Leave out a range of q, qx or qy, in 1/A");
    fit.add_option("--svg", options.svg, "Draw data, fit and residuals into this file")->type_name("FILE");
    fit.add_flag("--json", options.json, "Print JSON");
}

}  // namespace beambroker::saxs
