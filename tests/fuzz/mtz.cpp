#include "analysis/crystallography/merge/merge.hpp"
#include "app/crystallography/unmerged.hpp"
#include "tests/fuzz/targets.hpp"
#include "writer/export/mtz_file.hpp"

namespace beambroker::fuzz {
namespace {

void merge_mtz(ByteSpan input) {
    merging::Unmerged unmerged;
    merging::read_unmerged_mtz({input.begin(), input.end()}, unmerged);
    const merging::Merged merged = merging::merge(unmerged.pieces, {});
    for (const uint32_t number : merged.reflections().numbers)
        require(std::isfinite(merged.sums.at(0)[number].mean().value()), "a merged intensity is a number");
}

/// A sweep and a set of stills, each with just enough to merge.
Inputs unmerged_files() {
    Inputs files;
    for (const double step_deg : {1.0, 0.0}) {
        MtzTable table = new_mtz_table("seed");
        table.space_group = "P 1 21 1";
        table.cell = {20, 25, 30, 90, 105, 90};
        table.columns = {{"M/ISYM", 'Y'}, {"BATCH", 'B'}, {"I", 'J'}, {"SIGI", 'Q'}};
        table.batches = {{0, step_deg}, {step_deg, 2 * step_deg}};
        for (int number = 0; number < 36; ++number) {
            const std::array parts{1 + number % 3, 1 + number / 3 % 3, 1 + number / 9, 20 + number * number % 17 * 30};
            const auto [h, k, l, intensity] = parts;
            for (const int row : {h, k, l, 0, 1, intensity, 5, -h, k, -l, 0, 2, intensity + number % 5, 5})
                table.values.push_back(static_cast<float>(row));
        }
        Bytes& file = files.emplace_back();
        write_mtz(std::move(table), [&](size_t /*offset*/, std::string_view piece) { append(file, bytes_of(piece)); });
    }
    return files;
}

}  // namespace

Target mtz_target() {
    return {"mtz", {{merge_mtz, unmerged_files}}};
}

}  // namespace beambroker::fuzz
