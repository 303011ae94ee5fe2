#include "analysis/crystallography/sweep/solve.hpp"
#include "app/cli/command_line.hpp"
#include "app/crystallography/spot_file.hpp"
#include "app/crystallography/tools.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::indexing {
namespace {

Json json_of(const Crystal& crystal) {
    Json axes = Json::array();
    for (const Vec3& axis : crystal.lattice.axes) axes.push_back({axis.x, axis.y, axis.z});
    return {{"unit_cell", crystal.lattice.cell().numbers()},
            {"bravais", crystal.bravais.symbol()},
            {"lattice_A", axes},
            {"indexed_spots", crystal.spots},
            {"indexed_share", crystal.share},
            {"residual", crystal.residual}};
}

void index_sweep(const SpotFile& file, const IndexSettings& settings, Search& search, Json& out) {
    const SweepReport report = sweep::solve(*file.experiment, file.spots, settings, search);
    if (!report.model) {
        out["absent"] = report.absent;
        return;
    }
    const PixelPosition center = report.model->geometry.beam_center();
    out["lattices"].push_back(json_of(report.model->crystal));
    out["beam_center_px"] = {center.x, center.y};
    out["distance_mm"] = 1e3 * report.model->geometry.distance_m();
    out["warnings"] = sweep::warnings_about(*report.model, file.experiment->geometry);
}

void index_still(const SpotFile& file, const IndexSettings& settings, Search& search, Json& out) {
    const Answer answer = Indexer{settings, search}.all_lattices(file.vectors);
    if (answer.lattices.empty()) out["absent"] = describe(answer.status);
    for (const Solution& found : answer.lattices) {
        out["lattices"].push_back(json_of({.lattice = found.basis.lattice,
                                           .bravais = found.bravais,
                                           .spots = found.spots,
                                           .share = found.spots / static_cast<double>(file.size()),
                                           .residual = found.residual}));
    }
}

std::string lattices_text(const Json& found) {
    const std::string name = printable(found.at("file").get<std::string>(), 400);
    if (found.contains("absent")) return fmt::format("{}: {}\n", name, found.at("absent").get<std::string>());
    std::string text;
    for (const Json& lattice : found.at("lattices")) {
        const auto [a, b, c, alpha, beta, gamma] = lattice.at("unit_cell").get<std::array<double, 6>>();
        text += fmt::format("{}: {} {:.2f} {:.2f} {:.2f} {:.1f} {:.1f} {:.1f}; {} of {} spots, residual {:.3f}\n", name,
                            lattice.at("bravais").get<std::string>(), a, b, c, alpha, beta, gamma,
                            lattice.at("indexed_spots").get<size_t>(), found.at("spots").get<size_t>(),
                            lattice.at("residual").get<double>());
    }
    for (const Json& warning : found.at("warnings")) text += fmt::format("{}: {}\n", name, warning.get<std::string>());
    if (!found.contains("distance_mm")) return text;
    const auto [x, y] = found.at("beam_center_px").get<std::array<double, 2>>();
    return text + fmt::format("{}: beam centre {:.2f} {:.2f} px, distance {:.2f} mm\n", name, x, y,
                              found.at("distance_mm").get<double>());
}

/// `find_cell` sets aside the cell of the settings and those of the files.
int index_lists(SettingsSources sources, const std::vector<std::string>& files, bool find_cell, bool json) {
    sources.assignments.emplace_back("analysis.index.enabled=true");
    const IndexSettings given = load_settings(sources)->analysis.get<IndexSettings>();
    const std::unique_ptr<Search> search = make_cpu_search();
    int code = cli::exit_ok;
    for (const std::string& path : files) {
        SpotFile file;
        try {
            file = read_spot_file(path);
        } catch (const Error& error) {
            cli::show(stderr, fmt::format("beambroker: {}\n", printable(error.what(), 4000)));
            code = cli::exit_error;
            continue;
        }
        IndexSettings settings = given;
        if (!settings.unit_cell) settings.unit_cell = file.cell;
        if (find_cell) settings.unit_cell.reset();
        Json found{{"file", valid_utf8(path)},
                   {"spots", file.size()},
                   {"lattices", Json::array()},
                   {"warnings", Json::array()}};
        (file.experiment ? index_sweep : index_still)(file, settings, *search, found);
        if (found.contains("absent") && code == cli::exit_ok) code = cli::exit_incomplete;
        cli::show(stdout, json ? found.dump() + '\n' : lattices_text(found));
    }
    return code;
}

}  // namespace

void add_index(cli::CommandLine& line) {
    auto& files = line.keep<std::vector<std::string>>();
    auto& find_cell = line.keep<bool>();
    auto& json = line.keep<bool>();
    auto& command = line.command_with_settings("index", "Find the lattices in lists of spots",
                                               [&] { return index_lists(line.sources, files, find_cell, json); });
    command.add_option("list", files, "Reciprocal vectors, or a SPOT.XDS with its XDS.INP beside it")->required();
    command.add_flag("--find-cell", find_cell, "Search for the cell, though the settings or the list give one");
    command.add_flag("--json", json, "Print a line of JSON for each list");
}

}  // namespace beambroker::indexing
