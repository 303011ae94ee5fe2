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

void append_numbers(const Json& value, std::vector<double>& numbers) {
    if (value.is_array()) {
        for (const Json& part : value) append_numbers(part, numbers);
    } else {
        numbers.push_back(value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>());
    }
}

/// `value` is a text, a number, a flag, or a list or table of numbers or flags that is not empty.
SeriesResult dataset_of(const std::string& path, const Json& value, const char* unit) {
    if (value.is_string()) return SeriesResult::text(path, value.get<std::string>());
    std::vector<size_t> shape;
    for (const Json* list = &value; list->is_array(); list = &list->front()) shape.push_back(list->size());
    std::vector<double> numbers;
    append_numbers(value, numbers);
    return {path, unit, std::move(shape), std::move(numbers)};
}

Json column_of(const Json& rows, const std::string& key) {
    Json column = Json::array();
    for (const Json& row : rows) column.push_back(row.at(key));
    return column;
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

std::vector<SeriesResult> results_of(const GridMap& map) {
    const Json status = to_json(map.report);
    std::vector<SeriesResult> results;
    // What is null or an empty list in the status has no dataset.
    const auto add = [&](const std::string& name, const Json& value, const char* unit = "") {
        if (!value.empty()) results.push_back(dataset_of("/entry/grid/" + name, value, unit));
    };
    add("step", status.at("step_um"), "um");
    add("origin", status.at("origin_um"), "um");
    for (const char* key : {"fast_axis", "start", "snake", "rotation_axis"}) add(key, status.at(key));
    add("angle", status.at("angle_deg"), "deg");
    add("pair_with", status.at("pair_with"));

    const Grid& grid = map.report.grid;
    const std::vector<size_t> shape{grid.size[1], grid.size[0]};
    std::vector<double> frames(grid.cells());
    for (size_t id = 0; id < frames.size(); ++id) frames[grid.index_of(grid.cell_of(id))] = static_cast<double>(id);
    results.push_back({"/entry/grid/frame", "", shape, std::move(frames)});
    results.push_back({"/entry/grid/score", "", shape, std::vector<double>(map.scores.begin(), map.scores.end())});

    for (const char* key : {"result", "threshold", "crystals_found"}) add(key, status.at(key));
    add("crystals/center", column_of(status.at("crystals"), "center_um"), "um");
    for (const std::string key :
         {"center_cell", "peak_cell", "peak_frame", "peak_score", "total", "cells", "box", "beside_unanalysed"}) {
        add("crystals/" + key, column_of(status.at("crystals"), key));
    }

    const Json& pair = status.at("pair");
    if (pair.is_null()) return results;
    add("pair/center", column_of(pair.at("crystals"), "center_um"), "um");
    for (const std::string key : {"total", "ranks", "ambiguous"})
        add("pair/" + key, column_of(pair.at("crystals"), key));
    for (const std::string key : {"first_unanalysed", "absent"}) add("pair/" + key, pair.at(key));
    return results;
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
    const auto& [scan, crystal, geometry, slip_rad] = *sweep.model;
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
