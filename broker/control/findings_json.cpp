#include "broker/control/findings_json.hpp"

#include <nlohmann/json.hpp>

#include "broker/control/json_nulls.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

Json crystal_json(const Grid& grid, const GridCrystal& crystal) {
    return {{"center_um", crystal.center_um},
            {"center_cell", crystal.center},
            {"peak_cell", crystal.peak_cell},
            {"peak_frame", grid.frame_of(crystal.peak_cell)},
            {"peak_score", crystal.peak_score},
            {"total", crystal.total},
            {"cells", crystal.cells},
            {"box", std::array{crystal.least[0], crystal.least[1], crystal.greatest[0], crystal.greatest[1]}},
            {"beside_unanalysed", crystal.beside_unanalysed}};
}

Json pairing_json(const GridPairing& pairing) {
    Json crystals = Json::array();
    for (const PairedCrystal& crystal : pairing.crystals) {
        const Vec3 center = crystal.center_um;
        crystals.push_back({{"center_um", std::array{center.x, center.y, center.z}},
                            {"total", crystal.total},
                            {"ranks", crystal.ranks},
                            {"ambiguous", crystal.ambiguous}});
    }
    return {{"crystals", std::move(crystals)},
            {"absent", text_or_null(pairing.absent)},
            {"first_unanalysed", pairing.first_unanalysed}};
}

Json cell_json(const std::array<Histogram, 6>& cell) {
    constexpr std::array names{"a_A", "b_A", "c_A", "alpha_deg", "beta_deg", "gamma_deg"};
    Json fields;
    for (size_t i = 0; i < names.size(); ++i) {
        fields[names[i]] = {{"mean", cell[i].mean},
                            {"std", cell[i].deviation},
                            {"bin_width", cell[i].bin_width},
                            {"centers", cell[i].centers},
                            {"counts", cell[i].counts}};
    }
    return fields;
}

}  // namespace

Json to_json(const GridReport& report) {
    const Grid& grid = report.grid;
    Json fields{{"size", grid.size},
                {"step_um", grid.step_um},
                {"origin_um", grid.origin_um},
                {"fast_axis", grid_axis_names.at(grid.fast_axis)},
                {"start", corner_name(grid)},
                {"snake", grid.snake},
                {"angle_deg", or_null(grid.angle_deg)},
                {"rotation_axis", rotation_name(grid)},
                {"pair_with", text_or_null(grid.pair_with)},
                {"analysed", report.analysed},
                {"unanalysed", Json::object()}};
    for (const auto& [reason, cells] : report.unanalysed) fields["unanalysed"][name_of(reason)] = cells;
    for (const char* key : {"result", "threshold", "crystals_found", "crystals", "pair"}) fields[key] = nullptr;
    if (!report.answer) return fields;
    const GridAnswer& answer = *report.answer;
    fields["result"] = answer.result();
    fields["threshold"] = answer.threshold;
    fields["crystals_found"] = answer.crystals_found;
    fields["crystals"] = Json::array();
    for (const GridCrystal& crystal : answer.crystals) fields["crystals"].push_back(crystal_json(grid, crystal));
    if (answer.pairing) fields["pair"] = pairing_json(*answer.pairing);
    return fields;
}

Json to_json(const StatisticsReport& report) {
    Json shells = Json::array();
    for (const ResolutionShell& shell : report.shells) {
        shells.push_back({{"d_max_A", or_null(shell.d_max_A)},
                          {"d_min_A", shell.d_min_A},
                          {"reflections", shell.reflections},
                          {"mean_i_over_sigma", shell.mean_i_over_sigma}});
    }
    return {{"frames", report.hits.of},
            {"hits", report.hits.yes},
            {"hit_rate", or_null(report.hits.rate())},
            {"recent_hit_rate", or_null(report.recent_hits.rate())},
            {"indexed", report.indexed.of > 0 ? Json(report.indexed.yes) : Json{}},
            {"indexing_rate", or_null(report.indexed.rate())},
            {"recent_indexing_rate", or_null(report.recent_indexed.rate())},
            {"indexing_rate_of_hits", or_null(report.indexed_hits.rate())},
            {"crystals", report.crystals},
            {"cell", report.crystals > 0 ? cell_json(report.cell) : Json{}},
            {"shells", std::move(shells)}};
}

Json to_json(const SweepReport& report) {
    const SweepModel model = report.model.value_or(SweepModel{});
    const Crystal& crystal = model.crystal;
    const PixelPosition center = model.geometry.beam_center();
    Json fields{{"cell", crystal.lattice.cell().numbers()},
                {"reduced_cell", report.reduced_cell.numbers()},
                {"bravais", crystal.bravais.symbol()},
                {"beam_center_px", std::array{center.x, center.y}},
                {"distance_mm", 1e3 * model.geometry.distance_m()},
                {"spots", crystal.spots},
                {"share", crystal.share},
                {"residual", crystal.residual},
                {"residual_px", crystal.residual_px},
                {"mosaicity_deg", degrees(crystal.mosaic.spread_rad)}};
    if (!report.model) std::fill(fields.begin(), fields.end(), Json{});
    fields["absent"] = text_or_null(report.absent);
    return fields;
}

Json to_json(const VetoReport& report) {
    return {{"dropped", report.dropped},
            {"marked", report.marked},
            {"blanks_kept", report.blanks_kept},
            {"unjudged", report.unjudged}};
}

}  // namespace beambroker
