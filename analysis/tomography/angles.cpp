#include "analysis/tomography/angles.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/geometry.hpp"

namespace beambroker::tomography {
namespace {

constexpr double same_angle_rad = radians(0.002);
/// A gap is a missing wedge if it is wider than this, and than so many usual gaps.
constexpr double narrowest_wedge_rad = radians(5);
constexpr double usual_gaps_in_a_wedge = 3.5;

/// Projections at one angle.
struct Group {
    double angle_rad;
    std::vector<size_t> members;
};

std::vector<Group> groups_of(std::span<const double> angles_rad, double period) {
    std::vector<std::pair<double, size_t>> sorted;
    sorted.reserve(angles_rad.size());
    for (size_t i = 0; i < angles_rad.size(); ++i) {
        // Shifted, so that those just below a whole period join those at 0.
        sorted.emplace_back(folded(angles_rad[i] + same_angle_rad / 2, period), i);
    }
    std::ranges::sort(sorted);
    std::vector<Group> groups;
    for (const auto& [angle, index] : sorted) {
        if (groups.empty() || angle - groups.back().angle_rad > same_angle_rad) groups.push_back({angle, {}});
        groups.back().members.push_back(index);
    }
    return groups;
}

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

double folded(double angle_rad, double period) {
    const double rest = std::fmod(angle_rad, period);
    return rest < 0 ? rest + period : rest;
}

std::vector<double> angular_shares(std::span<const double> angles_rad, double period) {
    std::vector<double> shares(angles_rad.size());
    const std::vector<Group> groups = groups_of(angles_rad, period);
    if (groups.size() < 2) return shares;
    std::vector<double> gaps;  // after each group
    gaps.reserve(groups.size());
    for (size_t i = 0; i < groups.size(); ++i) {
        gaps.push_back(folded(groups[(i + 1) % groups.size()].angle_rad - groups[i].angle_rad, period));
    }
    std::vector<double> by_width = gaps;
    std::ranges::sort(by_width);
    const double usual = by_width[(by_width.size() - 1) * 3 / 4];
    for (double& gap : gaps) {
        if (gap > std::max(narrowest_wedge_rad, usual_gaps_in_a_wedge * usual)) gap = usual;
    }
    for (size_t i = 0; i < groups.size(); ++i) {
        const double share = (gaps[i] + gaps[(i + gaps.size() - 1) % gaps.size()]) / 2;
        for (const size_t member : groups[i].members)
            shares[member] = share / static_cast<double>(groups[i].members.size());
    }
    return shares;
}

double covered_rad(std::span<const double> angles_rad, double period) {
    const std::vector<double> shares = angular_shares(angles_rad, period);
    return std::accumulate(shares.begin(), shares.end(), 0.0);
}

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
