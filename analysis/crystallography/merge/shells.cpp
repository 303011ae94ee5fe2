#include "analysis/crystallography/merge/shells.hpp"

namespace beambroker::merging {
namespace {

constexpr size_t fewest_repeated = 30;
constexpr double not_known = std::numeric_limits<double>::quiet_NaN();

struct ShellSums {
    uint64_t observations = 0, unique = 0;
    double signal = 0;
    // Of those that were observed more than once.
    double repeated = 0, intensities = 0, meas = 0, pim = 0, means = 0, mean_squares = 0, half_variances = 0;
    double split_differences = 0, split_intensities = 0;
    // Of the two halves' anomalous differences.
    double pairs = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;

    void add(const ReflectionSums& sums) {
        const Mean mean = sums.mean();
        const double count = sums.count();
        const double value = mean.value();
        observations += sums.count();
        ++unique;
        signal += value * std::sqrt(mean.weight);
        if (count < 2) return;
        ++repeated;
        intensities += count * value;
        meas += sums.deviations * std::sqrt(count / (count - 1));
        pim += sums.deviations / std::sqrt(count - 1);
        means += value;
        mean_squares += value * value;
        half_variances += (sums.weighted_squares / mean.weight - value * value) * 2 / (count - 1);
        split_differences += std::abs(sums.of_half(0).value() - sums.of_half(1).value());
        split_intensities += (sums.of_half(0).value() + sums.of_half(1).value()) / 2;
        if (std::ranges::min(sums.counts) < 2) return;
        const double one = sums.parts[0][0].value() - sums.parts[1][0].value();
        const double other = sums.parts[0][1].value() - sums.parts[1][1].value();
        ++pairs;
        x += one, y += other, xx += one * one, xy += one * other, yy += other * other;
    }

    /// From the variances between and within reflections, which needs no random halves.
    double cc_half() const {
        if (repeated < 5) return not_known;
        const double between = (mean_squares - means * means / repeated) / (repeated - 1);
        const double within = half_variances / repeated / 2;
        return (between - within) / (between + within);
    }

    ShellStatistics statistics(double least_inverse_d2, double greatest_inverse_d2, std::ptrdiff_t possible) const {
        const auto ratio = [](double above, double below) { return below > 0 ? above / below : not_known; };
        const auto count = static_cast<double>(unique);
        return {
            1 / std::sqrt(least_inverse_d2),
            1 / std::sqrt(greatest_inverse_d2),
            observations,
            unique,
            ratio(count, static_cast<double>(possible)),
            ratio(static_cast<double>(observations), count),
            ratio(signal, count),
            ratio(meas, intensities),
            ratio(pim, intensities),
            ratio(split_differences / std::numbers::sqrt2, split_intensities),
            cc_half(),
            pairs < 10 ? not_known : ratio(pairs * xy - x * y, std::sqrt((pairs * xx - x * x) * (pairs * yy - y * y)))};
    }
};

std::vector<uint32_t> repeated_in(const Reflections& reflections) {
    std::vector<uint32_t> repeated;
    std::ranges::copy_if(reflections.numbers, std::back_inserter(repeated),
                         [&](uint32_t number) { return reflections.sums[number].count() > 1; });
    return repeated;
}

/// The nearest sequence that never rises.
std::vector<double> never_rising(std::span<const double> values) {
    std::vector<Mean> runs;
    for (const double value : values) {
        runs.push_back({1, value});
        for (; runs.size() > 1 && runs.back().value() > runs[runs.size() - 2].value(); runs.pop_back())
            runs[runs.size() - 2] = runs[runs.size() - 2] + runs.back();
    }
    std::vector<double> fitted;
    for (const Mean& run : runs) fitted.insert(fitted.end(), static_cast<size_t>(run.weight), run.value());
    return fitted;
}

}  // namespace

void require_equivalents(const Reflections& reflections) {
    const size_t repeated = repeated_in(reflections).size();
    if (repeated >= fewest_repeated) return;
    fail("too few data: {} of {} reflections have been measured more than once, and statistics need {}", repeated,
         reflections.numbers.size(), fewest_repeated);
}

MergingStatistics statistics_of(const Reflections& reflections, std::span<const float> possible,
                                double least_inverse_d2, double greatest_inverse_d2) {
    const size_t count = std::clamp<size_t>(reflections.numbers.size() / 40, 1, 10);
    const double first_volume = std::pow(least_inverse_d2, 1.5);
    const double volume = (std::pow(greatest_inverse_d2, 1.5) - first_volume) / static_cast<double>(count);
    const auto first_possible = std::ranges::lower_bound(possible, least_inverse_d2);
    MergingStatistics statistics;
    ShellSums overall;
    auto next = reflections.numbers.begin();
    auto next_possible = first_possible;
    for (double from = least_inverse_d2; statistics.shells.size() < count;) {
        const size_t done = statistics.shells.size() + 1;
        const double to =
            done == count ? greatest_inverse_d2 : std::pow(first_volume + static_cast<double>(done) * volume, 2.0 / 3);
        ShellSums shell;
        for (; next != reflections.numbers.end() && reflections.uniques[*next].inverse_d2 <= to; ++next) {
            shell.add(reflections.sums[*next]);
            overall.add(reflections.sums[*next]);
        }
        const auto before = std::exchange(next_possible, std::ranges::upper_bound(possible, to));
        statistics.shells.push_back(shell.statistics(std::exchange(from, to), to, next_possible - before));
    }
    statistics.overall = overall.statistics(least_inverse_d2, greatest_inverse_d2, next_possible - first_possible);
    return statistics;
}

double resolution_limit(const Reflections& reflections) {
    constexpr double least_cc_half = 0.3;
    require_equivalents(reflections);
    const std::vector<uint32_t> repeated = repeated_in(reflections);
    const size_t count = std::clamp<size_t>(repeated.size() / 100, 1, 50);
    std::vector<double> correlations, middles;
    for (size_t i = 0; i < count; ++i) {
        const size_t first = i * repeated.size() / count;
        const size_t end = (i + 1) * repeated.size() / count;
        ShellSums shell;
        for (size_t at = first; at < end; ++at) shell.add(reflections.sums[repeated[at]]);
        correlations.push_back(std::isnan(shell.cc_half()) ? 0 : shell.cc_half());
        middles.push_back(reflections.uniques[repeated[(first + end) / 2]].inverse_d2);
    }
    const std::vector<double> fitted = never_rising(correlations);
    if (fitted.front() < least_cc_half)
        fail("equivalent reflections do not agree: CC1/2 is {:.2f} at best, and statistics need {}", fitted.front(),
             least_cc_half);
    for (size_t i = 1; i < count; ++i) {
        if (fitted[i] < least_cc_half)
            return std::lerp(middles[i - 1], middles[i], (fitted[i - 1] - least_cc_half) / (fitted[i - 1] - fitted[i]));
    }
    return reflections.uniques[reflections.numbers.back()].inverse_d2;
}

}  // namespace beambroker::merging
