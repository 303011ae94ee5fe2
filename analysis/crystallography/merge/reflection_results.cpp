#include "analysis/crystallography/merge/report.hpp"
#include "analysis/crystallography/merge/wilson.hpp"

namespace beambroker::merging {
namespace {

/// The columns of the means of all observations, or of those of one sign.
struct MeanColumns {
    std::vector<float> intensity, sigma, amplitude, amplitude_sigma;
    std::vector<int32_t> count;

    explicit MeanColumns(size_t rows)
        : intensity(rows, NAN), sigma(rows, NAN), amplitude(rows, NAN), amplitude_sigma(rows, NAN), count(rows) {}

    void set(size_t row, const Mean& mean, uint32_t observations, double expected, bool centric) {
        if (observations == 0) return;
        const double error = 1 / std::sqrt(mean.weight);
        const Amplitude f = amplitude_of(mean.value(), error, expected, centric);
        intensity[row] = static_cast<float>(mean.value());
        sigma[row] = static_cast<float>(error);
        amplitude[row] = static_cast<float>(f.value);
        amplitude_sigma[row] = static_cast<float>(f.sigma);
        count[row] = static_cast<int32_t>(observations);
    }
};

/// Reflections that the lattice's rotations relate are all free or all not, as a twin and another indexing need.
int32_t free_flag_of(const Indices& indices, const Rotations& rotations, const Reindexing& to_reduced) {
    constexpr uint64_t sets = 20;
    const ShortIndices narrow{static_cast<int16_t>(indices[0]), static_cast<int16_t>(indices[1]),
                              static_cast<int16_t>(indices[2])};
    return static_cast<int32_t>((hash_of(rotations.orbit_of(to_reduced(narrow).value_or(indices)).first) >> 24) % sets);
}

void add_reflections(const std::string& group, const Merged& merged, const Reflections& reflections,
                     const WilsonCurve& wilson, const Threads& threads, std::vector<SeriesResult>& results) {
    std::vector<uint32_t> numbers = reflections.numbers;
    if (numbers.empty()) return;
    std::ranges::sort(numbers, {}, [&](uint32_t number) { return merged.uniques[number].indices; });
    const size_t rows = numbers.size();
    const Reindexing to_reduced = merged.symmetry.setting.from_reduced.inverse();
    std::vector<std::vector<int32_t>> indices(3, std::vector<int32_t>(rows));
    std::vector<int32_t> free_flags(rows);
    std::vector<MeanColumns> means(3, MeanColumns{rows});
    threads.for_blocks(rows, 2048, [&](size_t first, size_t end) {
        for (size_t row = first; row < end; ++row) {
            const Unique& unique = merged.uniques[numbers[row]];
            const ReflectionSums& sums = reflections.sums[numbers[row]];
            const double expected = wilson.expected(unique);
            for (size_t axis = 0; axis < 3; ++axis) indices[axis][row] = unique.indices[axis];
            free_flags[row] = free_flag_of(unique.indices, merged.symmetry.rotations, to_reduced);
            means[0].set(row, sums.mean(), sums.count(), expected, unique.centric);
            for (size_t sign = 0; sign < 2; ++sign) {
                const size_t of = unique.centric ? 0 : sign;
                means[1 + sign].set(row, sums.of_sign(of), sums.counts[of], expected, unique.centric);
            }
        }
    });
    const auto add = [&](const std::string& name, auto& values) {
        results.push_back({group + "/reflections/" + name, "", {rows}, std::move(values)});
    };
    for (size_t axis = 0; const char* name : {"h", "k", "l"}) add(name, indices[axis++]);
    add("free_flag", free_flags);
    for (size_t i = 0; const std::string suffix : {"", "_plus", "_minus"}) {
        MeanColumns& columns = means[i++];
        add("intensity" + suffix, columns.intensity);
        add("intensity_sigma" + suffix, columns.sigma);
        add("amplitude" + suffix, columns.amplitude);
        add("amplitude_sigma" + suffix, columns.amplitude_sigma);
        add("observations" + suffix, columns.count);
    }
}

}  // namespace

std::vector<SeriesResult> reflection_results(const Merged& merged, std::span<const std::string> labels,
                                             const Threads& threads) {
    // All labels have the same prior, so that their amplitudes differ only as their intensities do.
    const WilsonCurve wilson{merged.reflections()};
    std::vector<SeriesResult> results;
    for (const auto& [label, sums] : merged.sums) {
        add_reflections(label == 0 ? "/entry/merge" : "/entry/merge/labels/" + labels[label - 1U], merged,
                        merged.reflections(label), wilson, threads, results);
    }
    return results;
}

}  // namespace beambroker::merging
