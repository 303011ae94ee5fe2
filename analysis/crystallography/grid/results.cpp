#include "analysis/crystallography/grid/results.hpp"

namespace beambroker {
namespace {

template <class... Number>
std::vector<double> numbers(Number... values) {
    return {static_cast<double>(values)...};
}

class Datasets {
public:
    void text(const std::string& name, std::string value) { add(name, "", {}, std::move(value)); }
    void scalar(const std::string& name, const char* unit, auto value) { add(name, unit, {}, numbers(value)); }

    void add(const std::string& name, const char* unit, std::vector<size_t> shape,
             decltype(SeriesResult::values) values) {
        all_.push_back({"/entry/grid/" + name, unit, std::move(shape), std::move(values)});
    }

    /// A row for each item; nothing if there is none.
    template <class Item, class Row>
    void table(const std::string& name, const char* unit, const std::vector<Item>& items, Row row_of) {
        if (items.empty()) return;
        std::vector<double> values;
        for (const Item& item : items) {
            for (const double value : row_of(item)) values.push_back(value);
        }
        std::vector<size_t> shape{items.size()};
        if (values.size() > items.size()) shape.push_back(values.size() / items.size());
        add(name, unit, std::move(shape), std::move(values));
    }

    std::vector<SeriesResult> take() { return std::move(all_); }

private:
    std::vector<SeriesResult> all_;
};

void add_declaration(Datasets& out, const Grid& grid) {
    out.add("step", "um", {2}, numbers(grid.step_um[0], grid.step_um[1]));
    out.add("origin", "um", {2}, numbers(grid.origin_um[0], grid.origin_um[1]));
    out.text("fast_axis", grid_axis_names.at(grid.fast_axis));
    out.text("start", corner_name(grid));
    out.scalar("snake", "", grid.snake);
    out.text("rotation_axis", rotation_name(grid));
    if (grid.angle_deg) out.scalar("angle", "deg", *grid.angle_deg);
    if (!grid.pair_with.empty()) out.text("pair_with", grid.pair_with);

    std::vector<double> frames(grid.cells());
    for (size_t id = 0; id < frames.size(); ++id) frames[grid.index_of(grid.cell_of(id))] = static_cast<double>(id);
    out.add("frame", "", {grid.size[1], grid.size[0]}, std::move(frames));
}

void add_crystals(Datasets& out, const Grid& grid, const std::vector<GridCrystal>& crystals) {
    using One = const GridCrystal&;
    out.table("crystals/center", "um", crystals, [](One one) { return one.center_um; });
    out.table("crystals/center_cell", "", crystals, [](One one) { return one.center; });
    out.table("crystals/peak_cell", "", crystals, [](One one) { return one.peak_cell; });
    out.table("crystals/peak_frame", "", crystals, [&](One one) { return numbers(grid.frame_of(one.peak_cell)); });
    out.table("crystals/peak_score", "", crystals, [](One one) { return numbers(one.peak_score); });
    out.table("crystals/total", "", crystals, [](One one) { return numbers(one.total); });
    out.table("crystals/cells", "", crystals, [](One one) { return numbers(one.cells); });
    out.table("crystals/box", "", crystals,
              [](One one) { return numbers(one.least[0], one.least[1], one.greatest[0], one.greatest[1]); });
    out.table("crystals/beside_unanalysed", "", crystals, [](One one) { return numbers(one.beside_unanalysed); });
}

void add_pairing(Datasets& out, const GridPairing& pairing) {
    using One = const PairedCrystal&;
    const std::vector<PairedCrystal>& crystals = pairing.crystals;
    out.table("pair/center", "um", crystals,
              [](One one) { return numbers(one.center_um.x, one.center_um.y, one.center_um.z); });
    out.table("pair/total", "", crystals, [](One one) { return numbers(one.total); });
    out.table("pair/ranks", "", crystals, [](One one) { return numbers(one.ranks[0], one.ranks[1]); });
    out.table("pair/ambiguous", "", crystals, [](One one) { return numbers(one.ambiguous); });
    out.scalar("pair/first_unanalysed", "", pairing.first_unanalysed);
    if (!pairing.absent.empty()) out.text("pair/absent", pairing.absent);
}

}  // namespace

std::vector<SeriesResult> results_of(const GridMap& map) {
    const Grid& grid = map.report.grid;
    const GridAnswer& answer = map.report.answer.value();
    Datasets out;
    add_declaration(out, grid);
    out.add("score", "", {grid.size[1], grid.size[0]}, std::vector<double>(map.scores.begin(), map.scores.end()));
    out.text("result", answer.result());
    out.scalar("threshold", "", answer.threshold);
    out.scalar("crystals_found", "", answer.crystals_found);
    add_crystals(out, grid, answer.crystals);
    if (answer.pairing) add_pairing(out, *answer.pairing);
    return out.take();
}

}  // namespace beambroker
