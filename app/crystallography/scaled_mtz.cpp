#include "analysis/crystallography/merge/merge.hpp"
#include "app/crystallography/unmerged.hpp"
#include "writer/export/mtz_file.hpp"

namespace beambroker::merging {

void write_scaled_mtz(const Path& path, const std::string& name, const Merged& merged) {
    constexpr size_t most_batches = 999'999;
    MtzTable table = new_mtz_table(name);
    table.space_group = merged.space_group().name();
    table.cell = merged.symmetry.setting.cell.numbers();
    table.wavelength_A = merged.wavelength_A;
    table.columns = {{"M/ISYM", 'Y'}, {"BATCH", 'B'}, {"I", 'J'}, {"SIGI", 'Q'}, {"SCALEUSED", 'R'}};
    table.values.reserve(merged.table.rows.size() * (3 + table.columns.size()));
    std::vector<bool> wanted(merged.uniques.size());
    for (const uint32_t number : merged.reflections().numbers) wanted[number] = true;
    for (const TableCrystal& crystal : merged.table.crystals) {
        const Source& source = crystal.source;
        const auto first_batch = static_cast<double>(table.batches.size() + 1);
        if (table.batches.size() + crystal.frames > most_batches)
            fail("the format holds at most {} frames", most_batches);
        for (double frame = 0; frame < crystal.frames; ++frame)
            table.batches.push_back({frame * source.step_deg, (frame + 1) * source.step_deg});
        for (const Row& row : merged.table.rows_of(crystal)) {
            if (!wanted[row.unique] || !is_merged(row, source.is_still())) continue;
            const double frame =
                source.is_still() ? 0 : std::clamp(std::floor(row.place / source.step_deg), 0.0, crystal.frames - 1.0);
            table.values.insert(table.values.end(), row.indices.begin(), row.indices.end());
            table.values.insert(table.values.end(), {0, static_cast<float>(first_batch + frame), row.scaled_intensity(),
                                                     row.scaled_sigma(), 1 / row.scale});
        }
    }
    create_mtz(path, {}, std::move(table));
}

}  // namespace beambroker::merging
