#include "analysis/crystallography/merge/diagnoses.hpp"

namespace beambroker::merging {
namespace {

struct Scatter {
    double count = 0, sum = 0, squares = 0;

    void add(double value) { ++count, sum += value, squares += value * value; }
    double mean() const { return sum / count; }
    double variance_of_mean() const { return (squares / count - mean() * mean()) / (count - 1); }
};

}  // namespace

std::optional<double> l_statistic(const Reflections& reflections, const WilsonCurve& wilson) {
    constexpr double least_pairs = 1000;
    constexpr size_t most_tried = 30'000;
    constexpr double least_signal =
        5;  // that is expected, since choosing by a reflection's own would leave out the weak
    const auto intensity_of = [&](uint32_t number) -> std::optional<double> {
        const Unique& unique = reflections.uniques[number];
        if (number >= reflections.sums.size() || unique.centric || unique.epsilon > 1) return std::nullopt;
        const Mean mean = reflections.sums[number].mean();
        if (!(mean.weight > 0)) return std::nullopt;
        return std::max(mean.value(), 0.0) / wilson.expected(unique);
    };
    Mean l;
    Mean signal;
    const std::span<const uint32_t> numbers = reflections.numbers;
    for (size_t i = 0; i < numbers.size(); i += numbers.size() / most_tried + 1) {
        const Mean mean = reflections.sums[numbers[i]].mean();
        signal.add(mean.value() * std::sqrt(mean.weight), 1);
        if (signal.weight >= 200 && std::exchange(signal, {}).value() < least_signal) break;
        const std::optional<double> own = intensity_of(numbers[i]);
        // Steps of two are blind to a translation by half a cell.
        for (size_t axis = 0; own && axis < 3; ++axis) {
            Indices indices = reflections.uniques[numbers[i]].indices;
            indices[axis] += reflections.uniques.group().centering() == 'R' && axis == 2 ? 6 : 2;
            if (reflections.uniques.group().centering() == 'R' && axis < 2) indices[1 - axis] += 2;
            if (indices == Indices{}) continue;
            const auto number = reflections.uniques.find(reflections.uniques.group().to_asymmetric_unit(indices).first);
            const std::optional<double> other = number && *number != numbers[i] ? intensity_of(*number) : std::nullopt;
            if (other && *own + *other > 0) l.add(std::abs(*own - *other) / (*own + *other), 1);
        }
    }
    return l.weight >= least_pairs ? std::optional{l.value()} : std::nullopt;
}

std::optional<bool> shows_ice(const Reflections& reflections) {
    constexpr std::array rings_A{3.895, 3.661, 3.438, 2.667, 2.249, 2.068, 1.916};
    constexpr double half_width_inv_A = 0.002;
    constexpr double reach_inv_A = 0.011;
    constexpr double least_count = 30;
    std::optional<bool> shows;
    for (const double ring_A : rings_A) {
        Scatter inside, below, above;
        for (const uint32_t number : reflections.numbers) {
            const Unique& unique = reflections.uniques[number];
            const double off = std::sqrt(unique.inverse_d2) - 1 / ring_A;
            if (std::abs(off) > reach_inv_A) continue;
            Scatter& side = std::abs(off) < half_width_inv_A ? inside : off < 0 ? below : above;
            side.add(reflections.sums[number].mean().value() / unique.epsilon);
        }
        if (std::min({inside.count, below.count, above.count}) < least_count) continue;
        const double beside = (below.mean() + above.mean()) / 2;
        const double error =
            std::sqrt(inside.variance_of_mean() + (below.variance_of_mean() + above.variance_of_mean()) / 4);
        shows = shows.value_or(false) || std::abs(inside.mean() - beside) > std::max(4 * error, 0.3 * beside);
    }
    return shows;
}

std::optional<double> greatest_b_increase(std::span<const TableCrystal> crystals) {
    constexpr double least_turn_deg = 20;
    std::optional<double> most;
    for (const TableCrystal& crystal : crystals) {
        if (crystal.frames * crystal.source.step_deg < least_turn_deg) continue;
        double products = 0, squares = 0;
        for (double step = 0.5; const Strength& strength : crystal.course) {
            const double place = step++ / static_cast<double>(crystal.course.size()) - 0.5;
            products += place * strength.b_A2;
            squares += place * place;
        }
        most = std::max(products / squares, most.value_or(-INFINITY));
    }
    return most;
}

}  // namespace beambroker::merging
