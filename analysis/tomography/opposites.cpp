#include "analysis/tomography/opposites.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/tomography/angles.hpp"
#include "core/geometry.hpp"

namespace beambroker::tomography {
namespace {

constexpr size_t most_opposites = 48;
constexpr size_t fewest_exact = 8;
constexpr size_t most_at_each_end = 7;
constexpr double furthest_from_opposite_rad = radians(10.1);

/// Angles in rising order, which begin after the widest gap, with their projections.
using Sorted = std::vector<std::pair<double, size_t>>;

Sorted sorted_from_widest_gap(std::span<const double> angles_rad) {
    Sorted sorted;
    for (size_t i = 0; i < angles_rad.size(); ++i) sorted.emplace_back(folded(angles_rad[i], whole_turn), i);
    std::ranges::sort(sorted);
    size_t first = 0;
    double widest = sorted.front().first + whole_turn - sorted.back().first;
    for (size_t i = 1; i < sorted.size(); ++i) {
        if (sorted[i].first - sorted[i - 1].first <= widest) continue;
        widest = sorted[i].first - sorted[i - 1].first;
        first = i;
    }
    for (size_t i = 0; i < first; ++i) sorted[i].first += whole_turn;
    std::ranges::sort(sorted);
    return sorted;
}

std::vector<Opposite> exact_ones(const Sorted& sorted) {
    std::vector<Opposite> found;
    for (const auto& [angle, index] : sorted) {
        const auto after = std::ranges::upper_bound(sorted, angle + half_turn, {}, &Sorted::value_type::first);
        if (after == sorted.end()) break;
        const auto before = std::prev(after);
        const double gap = after->first - before->first;
        if (gap > furthest_from_opposite_rad) continue;
        found.push_back({index, before->second, after->second, (angle + half_turn - before->first) / gap});
    }
    return found;
}

std::vector<Opposite> across_the_ends(const Sorted& sorted) {
    const size_t ends = std::min(most_at_each_end, sorted.size() / 2);
    std::vector<Opposite> found;
    for (const auto& [angle, index] : std::span{sorted}.first(ends)) {
        for (const auto& [far_angle, far] : std::span{sorted}.last(ends)) {
            found.push_back({index, far, far, 0, angle + half_turn - far_angle});
        }
    }
    const auto mismatch = [](const Opposite& opposite) { return std::abs(opposite.short_rad); };
    std::ranges::stable_sort(found, {}, mismatch);
    const double least = mismatch(found.front());
    if (least > furthest_from_opposite_rad) return {};
    // Further pairs lessen the noise, but the sample must not have changed its looks much.
    const double greatest = least + std::max(2.01 * least, radians(1.01));
    std::erase_if(found, [&](const Opposite& opposite) { return mismatch(opposite) > greatest; });
    return found;
}

}  // namespace

Opposites find_opposites(std::span<const double> angles_rad) {
    if (angles_rad.size() < 2) return {};
    const Sorted sorted = sorted_from_widest_gap(angles_rad);
    const std::vector<Opposite> exact = exact_ones(sorted);
    if (exact.size() < fewest_exact) return {across_the_ends(sorted)};
    Opposites chosen{.exact = true, .all_round = sorted.back().first - sorted.front().first > 1.25 * half_turn};
    const size_t count = std::min(exact.size(), most_opposites);
    for (size_t i = 0; i < count; ++i) chosen.list.push_back(exact[i * exact.size() / count]);
    return chosen;
}

}  // namespace beambroker::tomography
