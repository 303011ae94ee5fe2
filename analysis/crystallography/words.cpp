#include <fmt/core.h>

#include "analysis/crystallography/summaries.hpp"
#include "core/json.hpp"

namespace beambroker {
namespace {

using Lines = std::vector<std::string>;

std::string reals(const Json& list, const char* separator) {
    Lines words;
    for (const Json& value : list) words.push_back(fmt::format("{:.2f}", real_in(value)));
    return join(words, separator);
}

std::string percent(const Json& rate) {
    return fmt::format("{:.1f}%", 100 * real_in(rate));
}

void add_shells(Lines& lines, const Json& shells) {
    constexpr size_t most_shown = 6;
    const size_t shown = std::min(shells.size(), most_shown);
    Lines parts;
    for (size_t i = 0; i < shown; ++i) {
        const Json& shell = shells.at(shown > 1 ? i * (shells.size() - 1) / (shown - 1) : 0);
        parts.push_back(
            fmt::format("{:.1f} at {:.3g} A", real_in(shell.at("mean_i_over_sigma")), real_in(shell.at("d_min_A"))));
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
    for (const Json& cluster : statistics.at("cell_clusters")) {
        // The others may be no more than a few frames that were indexed wrongly.
        const bool is_first = &cluster == &statistics.at("cell_clusters").front();
        if (!is_first && 10 * real_in(cluster.at("crystals")) < real_in(statistics.at("crystals"))) break;
        lines.push_back(fmt::format("cell {} (crystals: {} of {})", reals(cluster.at("cell"), " "),
                                    dump(cluster.at("crystals")), dump(statistics.at("crystals"))));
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
                                percent(sweep.at("share")), real_in(sweep.at("residual_px")),
                                real_in(sweep.at("mosaicity_deg"))));
    lines.push_back(fmt::format("refined beam centre {}; distance {:.2f} mm", reals(sweep.at("beam_center_px"), ", "),
                                real_in(sweep.at("distance_mm"))));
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

}  // namespace

void put_crystals_into_words(const Json& series, Lines& lines) {
    for (const auto& [key, add] :
         {std::pair{"sweep", &add_sweep}, {"statistics", &add_statistics}, {"grid", &add_grid}}) {
        if (const Json part = series.value(key, Json{}); !part.is_null()) add(lines, part);
    }
}

}  // namespace beambroker
