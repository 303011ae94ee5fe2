#include "analysis/crystallography/merge/corrections.hpp"
#include "app/crystallography/unmerged.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "hdf5/reader.hpp"
#include "input/files/inputs.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker::merging {
namespace {

/// What merging needs of a master, besides its header and its reflections.
struct StoredCrystals {
    std::optional<UnitCell> sweep_cell;
    char centering = 'P';
    std::vector<float> lattices;  // for each still, nine numbers for each
    size_t numbers_per_frame = 0;
    double gain = 1;
    std::vector<std::string> user_data;

    Lattice lattice_of(const Reflection& reflection) const {
        const auto number = static_cast<size_t>(reflection.crystal);
        const size_t first = reflection.first_frame * numbers_per_frame + 9 * number;
        if (reflection.crystal < 0 || 9 * number + 9 > numbers_per_frame || first + 9 > lattices.size())
            fail("frame {} has reflections, but no lattice for them", reflection.first_frame);
        const auto axis = [&](size_t at) { return Vec3{lattices[at], lattices[at + 1], lattices[at + 2]}; };
        return {{axis(first), axis(first + 3), axis(first + 6)}};
    }
};

StoredCrystals stored_crystals(const Path& path, bool with_user_data) {
    const h5::Lock lock;
    const h5::Reader file{path};
    if (file.is_broken_link("/entry/reflections"))
        fail("its results file, {}, is not beside it", file.external_link("/entry/reflections").value().first);
    if (!file.exists("/entry/beambroker/settings")) fail("it is not a master that beambroker wrote");
    if (!file.exists("/entry/reflections/h"))
        fail(
            "it has no intensities; process it with --set analysis.index.enabled=true, or see why no frame was "
            "indexed");
    StoredCrystals stored;
    const Json settings = Json::parse(file.text("/entry/beambroker/settings"), nullptr, false);
    if (const Json::json_pointer gain{"/analysis/spots/gain"};
        settings.is_object() && settings.contains(gain) && settings[gain].is_number())
        stored.gain = settings[gain].get<double>();
    if (with_user_data) stored.user_data = file.texts("/entry/frames/user_data");
    if (const std::vector<double> cell = file.values<double>("/entry/sweep/cell"); cell.size() == 6) {
        stored.sweep_cell = {{cell[0], cell[1], cell[2]}, {cell[3], cell[4], cell[5]}};
        if (const std::string symbol = file.text("/entry/sweep/bravais"); symbol.size() == 2)
            stored.centering = symbol[1];
    } else if (const h5::Dims dims = file.dims("/entry/MX/allLattices"); dims.size() == 2) {
        stored.lattices = file.values<float>("/entry/MX/allLattices");
        stored.numbers_per_frame = dims[1];
    }
    return stored;
}

}  // namespace

void read_master(const Path& path, Unmerged& into) {
    const StoredCrystals stored = stored_crystals(path, into.split_by.has_value());
    const SeriesHeader header = open_inputs({path.string()})->header();
    if (stored.sweep_cell && motion_of(header) == Motion::stills)
        fail("it has a sweep's lattice, but its goniometer does not turn");
    const Corrections corrections{header, into.series++, stored.gain};
    std::map<uint64_t, uint8_t> labels;
    const auto label_of = [&](uint64_t frame) -> uint8_t {
        if (!into.split_by) return 0;
        const auto [entry, is_new] = labels.try_emplace(frame);
        if (is_new)
            entry->second =
                into.labels.of(frame < stored.user_data.size() ? stored.user_data[frame] : "", *into.split_by);
        return entry->second;
    };
    const auto add = [&](Piece piece) { into.pieces.push_back(std::make_shared<const Piece>(std::move(piece))); };
    std::vector<Reflection> of_one_still;
    const auto end_still = [&] {
        if (of_one_still.empty()) return;
        add(corrections.of_still(stored.lattice_of(of_one_still.front()), of_one_still,
                                 label_of(of_one_still.front().first_frame)));
        of_one_still.clear();
    };
    read_reflections(path, [&](std::span<const Reflection> reflections) {
        if (stored.sweep_cell) {
            for (Piece& piece : corrections.of_sweep(*stored.sweep_cell, stored.centering, reflections, label_of))
                add(std::move(piece));
            return;
        }
        for (const Reflection& next : reflections) {
            if (!of_one_still.empty() &&
                (next.first_frame != of_one_still.back().first_frame || next.crystal != of_one_still.back().crystal))
                end_still();
            of_one_still.push_back(next);
        }
    });
    end_still();
}

}  // namespace beambroker::merging
