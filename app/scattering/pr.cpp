#include "analysis/scattering/distances.hpp"
#include "analysis/scattering/guinier.hpp"
#include "analysis/scattering/mass.hpp"
#include "app/scattering/curve_options.hpp"
#include "app/scattering/tools.hpp"
#include "core/error.hpp"
#include "core/json.hpp"

namespace beambroker::saxs {
namespace {

struct DistanceOptions : CurveOptions {
    std::optional<double> d_max_A;
    std::optional<double> concentration_mg_mL;
    bool rna = false;
    std::optional<std::string> table;
    bool json = false;
};

std::string text_about(const Distances& found, const Masses& masses) {
    std::string text = fmt::format(
        "Dmax {:.4g} +- {:.2g} A\nRg {:.4g} +- {:.2g} A\nI(0) {:.4g} +- {:.2g}, above a background of {:.3g}\nreduced "
        "chi2 {:.3g}\n",
        found.d_max_A, found.d_max_error_A, found.rg_A, found.rg_error_A, found.i0, found.i0_error, found.background,
        found.reduced_chi2);
    if (masses.by_correlation_kDa)
        text += fmt::format("mass {:.1f} kDa, by the volume of correlation\n", *masses.by_correlation_kDa);
    if (masses.by_i0_kDa) text += fmt::format("mass {:.1f} kDa, by I(0), if the curve is in 1/cm\n", *masses.by_i0_kDa);
    return text;
}

void save_table(const Distances& found, const DistanceOptions& options, const std::string& path) {
    std::error_code unlike;
    if (std::filesystem::equivalent(path, options.file, unlike))
        fail("the table would replace the curve, {}", options.file);
    std::string text = "# r (A)  p  error\n";
    for (size_t i = 0; i < found.r_A.size(); ++i)
        text += fmt::format("{:.6e} {:.6e} {:.6e}\n", found.r_A[i], found.p[i], found.p_errors[i]);
    replace_file(path, bytes_of(text));
}

int show_distances(SettingsSources sources, DistanceOptions options) {
    options.dimensions = 1;
    options.assign(sources);
    if (options.d_max_A) sources.assignments.push_back(fmt::format("analysis.saxs.pr.d_max_A={}", *options.d_max_A));
    if (options.rna) sources.assignments.emplace_back("analysis.saxs.molecule=rna");
    if (options.concentration_mg_mL) {
        sources.assignments.push_back(
            fmt::format("analysis.saxs.concentration_mg_mL={}", *options.concentration_mg_mL));
        sources.assignments.emplace_back("analysis.saxs.absolute_scale=1");
    }
    const SettingsPtr settings = load_settings(sources);
    const Settings& wanted = settings->analysis.get<Settings>();
    std::vector<std::string> warnings;
    const auto [curve, lacks_buffer] = options.read(wanted, warnings);
    const Analysis analysis{.guinier = find_guinier(curve), .distances = find_distances(curve, wanted.pr.d_max_A)};
    if (!analysis.distances) {
        cli::show(stderr, fmt::format("beambroker: {} has no P(r): it has too few points, or shows no particle\n",
                                      options.file));
        return cli::exit_incomplete;
    }
    const Distances& found = *analysis.distances;
    const Masses masses = masses_of(curve, analysis, wanted);
    if (lacks_buffer) warnings.emplace_back("no buffer was subtracted from this curve");
    if (curve.error.empty()) warnings.emplace_back("it has no errors, so 1% is assumed");
    if (!analysis.guinier)
        warnings.emplace_back(
            "it has no straight Guinier range, so it may not reach near enough to q = 0, or not be of one kind of "
            "particle");
    if (!masses.by_correlation_kDa) warnings.emplace_back("it does not reach far enough in q for a mass");
    if (!curve.error.empty() && found.reduced_chi2 > 3) warnings.emplace_back("P(r) does not fit within the errors");
    if (options.table) save_table(found, options, *options.table);
    if (!options.json) {
        for (const std::string& warning : warnings) cli::show(stderr, fmt::format("warning: {}\n", warning));
        cli::show(stdout, text_about(found, masses));
        return cli::exit_ok;
    }
    Json fields{{"file", options.file}};
    fields.update(to_json(found));
    fields.update(to_json(masses));
    fields.update(Json{{"guinier", analysis.guinier ? to_json(*analysis.guinier) : Json{}},
                       {"warnings", warnings},
                       {"r_A", found.r_A},
                       {"p", found.p},
                       {"p_errors", found.p_errors}});
    cli::show(stdout, dump(fields, 2) + '\n');
    return cli::exit_ok;
}

}  // namespace

void add_distances(cli::CommandLine& line) {
    auto& options = line.keep<DistanceOptions>();
    auto& command =
        line.command_with_settings("pr", "Work out P(r), Dmax and the mass from a small-angle scattering curve",
                                   [&] { return show_distances(line.sources, options); });
    options.add_to(command, "Columns of q, I and error; or NXcanSAS, canSAS XML or PDH");
    cli::add_number(command, "--d-max", options.d_max_A, "The greatest distance, in A [chosen from the data]", 1, 1e6);
    cli::add_number(command, "--concentration", options.concentration_mg_mL,
                    "In mg/mL, for a mass from I(0); the curve must be in 1/cm", 1e-9, 1e4);
    command.add_flag("--rna", options.rna, "Give the masses of RNA, not of a protein");
    command.add_option("-o,--output", options.table, "Save r, p and its error in this file")->type_name("FILE");
    command.add_flag("--json", options.json, "Print JSON");
}

}  // namespace beambroker::saxs
