#include "broker/cli/findings_text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace beambroker::cli {
namespace {

using Lines = std::vector<std::string>;

/// JSON has null for a number that is not finite.
double real(const Json& value) {
    return value.is_number() ? value.get<double>() : std::nan("");
}

std::string reals(const Json& list, const char* separator) {
    Lines words;
    for (const Json& value : list) words.push_back(fmt::format("{:.2f}", real(value)));
    return join(words, separator);
}

std::string percent(const Json& rate) {
    return fmt::format("{:.1f}%", 100 * real(rate));
}

void add_shells(Lines& lines, const Json& shells) {
    constexpr size_t most_shown = 6;
    const size_t shown = std::min(shells.size(), most_shown);
    Lines parts;
    for (size_t i = 0; i < shown; ++i) {
        const Json& shell = shells.at(shown > 1 ? i * (shells.size() - 1) / (shown - 1) : 0);
        parts.push_back(
            fmt::format("{:.1f} at {:.3g} A", real(shell.at("mean_i_over_sigma")), real(shell.at("d_min_A"))));
    }
    if (!parts.empty()) lines.push_back("I/sigma " + join(parts, ", "));
}

void add_statistics(Lines& lines, const Json& statistics) {
    Lines rates;
    if (const Json& rate = statistics.at("hit_rate"); !rate.is_null()) rates.push_back("hit rate " + percent(rate));
    if (const Json& rate = statistics.at("indexing_rate"); !rate.is_null()) {
        const Json& of_hits = statistics.at("indexing_rate_of_hits");
        rates.push_back(fmt::format("indexing rate {}{}", percent(rate),
                                    of_hits.is_null() ? "" : fmt::format(" ({} of the hits)", percent(of_hits))));
    }
    if (!rates.empty()) lines.push_back(join(rates, ", "));
    if (const Json& cell = statistics.at("cell"); !cell.is_null()) {
        Json means = Json::array();
        for (const Json& parameter : cell) means.push_back(parameter.at("mean"));
        lines.push_back(fmt::format("mean cell {} (crystals: {})", reals(means, " "), dump(statistics.at("crystals"))));
    }
    add_shells(lines, statistics.at("shells"));
}

void add_sweep(Lines& lines, const Json& sweep) {
    if (sweep.at("cell").is_null()) {
        const Json& reason = sweep.at("absent");
        lines.push_back("no lattice" + (reason.is_string() ? ": " + reason.get<std::string>() : ""));
        return;
    }
    lines.push_back(fmt::format("lattice {} {}: {} of the spots, residual {:.2f} pixels, mosaicity {:.2g} deg",
                                sweep.at("bravais").get<std::string>(), reals(sweep.at("cell"), " "),
                                percent(sweep.at("share")), real(sweep.at("residual_px")),
                                real(sweep.at("mosaicity_deg"))));
    lines.push_back(fmt::format("refined beam centre {}; distance {:.2f} mm", reals(sweep.at("beam_center_px"), ", "),
                                real(sweep.at("distance_mm"))));
}

void add_veto(Lines& lines, const Json& veto) {
    lines.push_back(fmt::format("veto: {} dropped, {} only marked; {} kept as blanks, {} as not judged",
                                dump(veto.at("dropped")), dump(veto.at("marked")), dump(veto.at("blanks_kept")),
                                dump(veto.at("unjudged"))));
}

void add_grid(Lines& lines, const Json& grid) {
    Lines cells{dump(grid.at("analysed")) + " cells analysed"};
    for (const auto& [reason, count] : grid.at("unanalysed").items()) cells.push_back(dump(count) + ' ' + reason);
    lines.push_back(fmt::format("grid of {} x {}: {}", dump(grid.at("size").at(0)), dump(grid.at("size").at(1)),
                                join(cells, ", ")));
    if (grid.at("result").is_null()) return;
    if (const Json& crystals = grid.at("crystals"); !crystals.empty()) {
        lines.push_back(fmt::format("crystals: {}, the best at {} um", dump(grid.at("crystals_found")),
                                    reals(crystals.at(0).at("center_um"), ", ")));
    } else {
        lines.emplace_back(grid.at("result") == "no_crystal" ? "no crystal"
                                                             : "inconclusive: none in the analysed cells");
    }
    const Json& pair = grid.at("pair");
    if (pair.is_null()) return;
    if (const Json& crystals = pair.at("crystals"); !crystals.empty()) {
        lines.push_back(fmt::format("in 3D, the best is at {} um", reals(crystals.at(0).at("center_um"), ", ")));
    } else {
        lines.push_back("no crystal in 3D: " + pair.at("absent").get<std::string>());
    }
}

void add_curve(Lines& lines, const Json& analysis, const char* title, bool lacks_buffer) {
    if (analysis.is_null()) return;
    Lines parts;
    if (const Json& guinier = analysis.at("guinier"); !guinier.is_null()) {
        parts.push_back(fmt::format("Rg {:.1f} A, I(0) {:.4g}", real(guinier.at("rg_A")), real(guinier.at("i0"))));
    }
    if (const Json& fit = analysis.at("fit"); !fit.is_null() && fit.at("shape").is_null()) {
        parts.push_back("no fit: " + fit.at("reason").get<std::string>());
    } else if (!fit.is_null()) {
        parts.push_back(fmt::format("{} {:.2f} +- {:.2g} by {:.2f} +- {:.2g} A, chi2 {:.2f}{}",
                                    fit.at("shape").get<std::string>(), real(fit.at("radius_polar_A")),
                                    real(fit.at("radius_polar_uncertainty_A")), real(fit.at("radius_equatorial_A")),
                                    real(fit.at("radius_equatorial_uncertainty_A")), real(fit.at("reduced_chi2")),
                                    fit.at("rival").is_null() ? "" : ", with a rival"));
    }
    if (parts.empty()) return;
    lines.push_back(fmt::format("{}: {}{}", title, join(parts, "; "), lacks_buffer ? " (no buffer subtracted)" : ""));
}

void add_saxs(Lines& lines, const Json& saxs) {
    const Json& buffer = saxs.at("buffer");
    lines.push_back(fmt::format("{}: {} frames averaged, {} rejected{}", saxs.at("role").get<std::string>(),
                                dump(saxs.at("averaged")), dump(saxs.at("rejected")),
                                buffer.is_null() ? "" : ", less the buffer " + printable(buffer.get<std::string>())));
    add_curve(lines, saxs.at("latest"), "latest", buffer.is_null());
    add_curve(lines, saxs.at("average"), "average", buffer.is_null());
}

void add_tomography(Lines& lines, const Json& scan) {
    lines.push_back(fmt::format("tomography: {} darks, {} flats, {} projections", dump(scan.at("darks")),
                                dump(scan.at("flats")), dump(scan.at("projections"))));
    if (const Json& reason = scan.at("absent"); reason.is_string()) {
        lines.push_back("no slice: " + printable(reason.get<std::string>(), 200));
        return;
    }
    lines.push_back(fmt::format("slice of {0} x {0} from {1:.0f} deg, axis at column {2:.2f} ({3})",
                                dump(scan.at("size_px")), real(scan.value("turned_deg", scan.at("covered_deg"))),
                                real(scan.at("rotation_axis_px")), scan.at("axis_source").get<std::string>()));
}

}  // namespace

std::vector<std::string> describe_findings(const Json& series) {
    Lines lines;
    const auto add = [&](const char* key, void (*describe)(Lines&, const Json&)) {
        if (const auto part = series.find(key); part != series.end() && !part->is_null()) describe(lines, *part);
    };
    add("sweep", add_sweep);
    add("statistics", add_statistics);
    add("veto", add_veto);
    add("grid", add_grid);
    add("saxs", add_saxs);
    add("tomography", add_tomography);
    return lines;
}

}  // namespace beambroker::cli
