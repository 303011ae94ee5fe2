#include "analysis/crystallography/merge/merge.hpp"

#include "analysis/crystallography/merge/scaling.hpp"
#include "analysis/crystallography/merge/screw_axes.hpp"
#include "analysis/crystallography/merge/shells.hpp"

namespace beambroker::merging {
namespace {

Merged scaled_in(const SymmetryFinder& finder, const MergeOptions& options) {
    Symmetry symmetry = finder.symmetry();
    Uniques uniques{symmetry.setting.groups.front(), symmetry.setting.cell};
    Table table{finder.turned(symmetry.setting.from_reduced), uniques,
                options.d_min_A ? std::pow(*options.d_min_A, -2) : INFINITY, options.threads};
    if (table.rows.empty()) fail("no reflection is within the resolution limit");
    const ErrorModel errors = (table.has_stills() ? scale_stills : scale_sweeps)(table, uniques, options.threads);
    return {std::move(symmetry), std::move(uniques), std::move(table), errors};
}

void add_up(Merged& merged) {
    const Table& table = merged.table;
    const auto for_each_sum = [&](const auto& visit) {
        std::array<ReflectionSums*, most_labels + 1> lists{};
        for (const Row& row : table.rows) {
            if (!is_merged(row, merged.errors.stills)) continue;
            for (const uint8_t label : {uint8_t{0}, row.label}) {
                if (lists.at(label) == nullptr)
                    lists[label] = merged.sums.try_emplace(label, merged.uniques.size()).first->second.data();
                visit(lists[label][row.unique], row);
                if (row.label == 0) break;
            }
        }
    };
    merged.sums[0].resize(merged.uniques.size());
    for_each_sum([&](ReflectionSums& sums, const Row& row) { sums.add(row, merged.uniques[row.unique].indices); });
    for_each_sum([](ReflectionSums& sums, const Row& row) {
        sums.deviations += std::abs(row.scaled_intensity() - sums.mean().value());
    });
    merged.outliers = static_cast<uint64_t>(std::ranges::count(table.rows, true, &Row::rejected));
    merged.crystals = table.crystals.size();
    Mean wavelength_A;
    for (const TableCrystal& crystal : table.crystals) {
        merged.blank_frames += crystal.blank_frames;
        if (crystal.source.wavelength_A > 0) wavelength_A.add(crystal.source.wavelength_A, 1);
    }
    merged.wavelength_A = wavelength_A.weight > 0 ? wavelength_A.value() : 0;
}

std::vector<float> possible_in(const Merged& merged) {
    // More would take long to count, and could only show that the data are a minute part of them.
    const double most_points = std::clamp(5000.0 * static_cast<double>(merged.uniques.size()), 1e6, 1e9);
    const UnitCell& cell = merged.symmetry.setting.cell;
    const double d_min_A = 1 / std::sqrt(merged.greatest_inverse_d2);
    if (8 * cell.lengths_A[0] * cell.lengths_A[1] * cell.lengths_A[2] > most_points * std::pow(d_min_A, 3))
        fail("too few data for all the reflections that this cell has to {:.3g} A; give a lower resolution limit",
             d_min_A);
    std::vector<float> possible;
    for (const Indices& indices : merged.space_group().possible(cell.numbers(), 0.999 * d_min_A))
        possible.push_back(merged.uniques.inverse_d2_of(indices));
    std::erase_if(possible, [&](float inverse_d2) { return inverse_d2 > merged.greatest_inverse_d2; });
    std::ranges::sort(possible);
    return possible;
}

}  // namespace

Merged merge(std::span<const PiecePtr> pieces, const MergeOptions& options) {
    SymmetryFinder finder{largest_cluster(pieces), options};
    Merged merged = scaled_in(finder, options);
    if (finder.judge_again(merged.table)) {
        merged.table.forget_rows();
        merged = scaled_in(finder, options);
    }
    merged.symmetry = finder.symmetry();
    weigh(merged.table, merged.errors, options.threads);
    add_up(merged);

    merged.greatest_inverse_d2 = INFINITY;
    const Reflections with_absent{merged.uniques, merged.sums[0], SpaceGroup::named("P 1", {}), INFINITY};
    require_equivalents(with_absent);
    const std::vector<SpaceGroup>& groups = merged.symmetry.setting.groups;
    merged.symmetry.space_groups = likely_space_groups(
        groups, with_absent, WilsonCurve{with_absent},
        options.space_group ? Preference{groups.front().name(), true} : Preference{options.preferred_group});
    merged.greatest_inverse_d2 =
        options.d_min_A ? std::pow(*options.d_min_A, -2) : resolution_limit(merged.reflections());
    const Reflections reflections = merged.reflections();
    require_equivalents(reflections);
    merged.possible = possible_in(merged);
    const auto first =
        std::ranges::lower_bound(merged.possible, merged.uniques[reflections.numbers.front()].inverse_d2);
    merged.by_frame =
        statistics_by_frame(merged.table, reflections, static_cast<double>(merged.possible.end() - first));
    return merged;
}

}  // namespace beambroker::merging
