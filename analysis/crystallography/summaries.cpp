#include "analysis/crystallography/summaries.hpp"

#include "core/json.hpp"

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

std::vector<SeriesResult> results_of(const SweepReport& sweep) {
    using Result = SeriesResult;
    if (!sweep.model) return {Result::text("/entry/sweep/absent", sweep.absent)};
    const auto& [scan, crystal, geometry] = *sweep.model;
    const auto numbers_of = [](const UnitCell& cell) {
        const std::array<double, 6> numbers = cell.numbers();
        return std::vector<double>(numbers.begin(), numbers.end());
    };
    const auto& [a, b, c] = crystal.lattice.axes;
    const PixelPosition center = geometry.beam_center();
    return {Result::list("/entry/MX/unitCell", numbers_of(sweep.reduced_cell)),
            Result::list("/entry/sweep/cell", numbers_of(crystal.lattice.cell())),
            Result::list("/entry/sweep/lattice", {a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}, "angstrom"),
            Result::list("/entry/sweep/beam_center", {center.x, center.y}, "pixel"),
            Result::text("/entry/sweep/bravais", crystal.bravais.symbol()),
            Result::number("/entry/sweep/distance", 1e3 * geometry.distance_m(), "mm"),
            Result::number("/entry/sweep/indexed_share", crystal.share),
            Result::number("/entry/sweep/residual", crystal.residual),
            Result::number("/entry/sweep/residual_px", crystal.residual_px, "pixel"),
            Result::number("/entry/sweep/mosaicity", degrees(crystal.mosaic.spread_rad), "deg"),
            Result::text("/entry/sweep/unique_axis", {crystal.bravais.unique_axis}).only_exported(),
            Result::list("/entry/sweep/rotation_axis", {scan.axis.x, scan.axis.y, scan.axis.z}).only_exported(),
            Result::number("/entry/sweep/wavelength", geometry.wavelength_A, "angstrom").only_exported()};
}

}  // namespace beambroker
