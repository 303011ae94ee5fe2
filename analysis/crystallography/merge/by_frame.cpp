#include "analysis/crystallography/merge/by_frame.hpp"

#include <map>

namespace beambroker::merging {

bool is_merged(const Row& row, bool on_still) {
    constexpr float furthest = 4.6F;  // where a reflection has a tenth of its height
    return !row.rejected && !(on_still && row.place > furthest);
}

std::vector<FrameStatistics> statistics_by_frame(const Table& table, const Reflections& reflections, double possible) {
    std::map<uint32_t, uint64_t> firsts;  // by series
    for (const TableCrystal& crystal : table.crystals) {
        uint64_t& length = firsts[crystal.source.key.series];
        length = std::max<uint64_t>(length, uint64_t{crystal.source.key.frame} + crystal.frames);
    }
    uint64_t frames = 0;
    for (auto& [series, first] : firsts) frames += std::exchange(first, frames);
    if (frames == 0) return {};

    struct Run {
        Mean scale, b_A2, signal;
        double deviations = 0, intensities = 0, new_reflections = 0;
    };
    struct Known {
        float mean = 0;
        float factor = 0;  // of Rmeas
        uint8_t first_run = UINT8_MAX;
        bool wanted = false;
    };
    std::vector<Run> runs(std::min<uint64_t>(frames, 40));
    std::vector<Known> known(reflections.uniques.size());
    for (const uint32_t number : reflections.numbers) {
        const double count = reflections.sums[number].count();
        known[number] = {.mean = static_cast<float>(reflections.sums[number].mean().value()),
                         .factor = count > 1 ? static_cast<float>(std::sqrt(count / (count - 1))) : 0,
                         .wanted = true};
    }
    for (const TableCrystal& crystal : table.crystals) {
        const Source& source = crystal.source;
        const uint64_t first = firsts[source.key.series] + source.key.frame;
        for (const Row& row : table.rows_of(crystal)) {
            Known& reflection = known[row.unique];
            if (!reflection.wanted || !is_merged(row, source.is_still())) continue;
            const uint64_t frame =
                source.is_still()
                    ? 0
                    : static_cast<uint64_t>(std::clamp(row.place / source.step_deg, 0.0, crystal.frames - 1.0));
            const auto number = static_cast<uint8_t>((first + frame) * runs.size() / frames);
            const Strength& strength =
                crystal.course[(2 * frame + 1) * crystal.course.size() / (2 * size_t{crystal.frames})];
            Run& run = runs[number];
            run.scale.add(strength.scale, 1);
            run.b_A2.add(strength.b_A2, 1);
            run.signal.add(row.intensity / std::sqrt(row.variance), 1);
            run.deviations += reflection.factor * std::abs(row.scaled_intensity() - reflection.mean);
            run.intensities += reflection.factor > 0 ? reflection.mean : 0;
            reflection.first_run = std::min(reflection.first_run, number);
        }
    }
    for (const Known& reflection : known) {
        if (reflection.first_run < runs.size()) ++runs[reflection.first_run].new_reflections;
    }
    std::vector<FrameStatistics> statistics;
    double seen = 0;
    for (size_t done = 0; const Run& run : runs) {
        const uint64_t last_frame = (++done * frames - 1) / runs.size();
        seen += run.new_reflections;
        if (run.signal.weight == 0) continue;
        statistics.push_back({last_frame, run.scale.value(), run.b_A2.value(), run.signal.value(),
                              run.intensities > 0 ? run.deviations / run.intensities : NAN, seen / possible});
    }
    return statistics;
}

}  // namespace beambroker::merging
