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

}  // namespace beambroker::tomography
