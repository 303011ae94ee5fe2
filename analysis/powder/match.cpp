#include "analysis/powder/match.hpp"

#include <algorithm>
#include <numbers>

#include "analysis/powder/arcs.hpp"

namespace beambroker::powder {
namespace {

/// Between the paths that are tried.
constexpr double path_step = 1.15;

double tan_of_twice(double tangent) {
    return 2 * tangent / (1 - tangent * tangent);
}

double tan_of_half(double tangent) {
    return tangent / (1 + std::sqrt(1 + tangent * tangent));
}

/// The logarithm of how much likelier an arc is so near a ring if it belongs there than by chance.
double evidence_of(double miss_px, double tolerance_px, double gap_px) {
    const double room = std::clamp(gap_px / (2.5 * tolerance_px), 1.0, 50.0);
    return std::log(0.1 + 0.9 * room * std::exp(-miss_px * miss_px / (2 * tolerance_px * tolerance_px)));
}

/// The pose with that path in which each arc has one angle. A slight tilt and its opposite give nearly the same shapes.
Pose make_concentric(std::span<const Arc> arcs, PixelPosition centre, const Pose& neighbour, double path_px,
                     double grain_px) {
    std::vector<Pose> starts{{neighbour.centre, neighbour.lean, path_px}, {centre, {}, path_px}};
    for (const PixelPosition lean : {PixelPosition{0.3, 0}, {0, 0.3}, {-0.3, 0}, {0, -0.3}})
        starts.push_back({centre, lean, path_px});
    PoseFit best{starts.front(), INFINITY};
    for (const Pose& start : starts) {
        const PoseFit fit = fit_pose(fit_pose(start, arcs, 4 * grain_px, 8).pose, arcs, 0.5 * grain_px, 6);
        if (fit.cost < best.cost) best = fit;
    }
    return fit_pose(best.pose, arcs, 0.5 * grain_px, 20).pose;
}

/// Each puts one of the best arcs on some ring, with a path near the pose's.
void add_guesses(std::span<const Arc> arcs, const Rings& rings, const Pose& pose, double grain_px,
                 std::vector<Match>& guesses) {
    std::vector<std::pair<Pose::Seen, double>> concentric;
    for (const Arc& arc : arcs) {
        const ArcSeen seen = look_at(pose, arc);
        if (seen.scatter_px < grain_px && seen.mean.tan_theta < 0.95) concentric.emplace_back(seen.mean, arc.length_px);
    }
    for (const auto& [anchor, its_length] : std::span{concentric}.first(std::min<size_t>(concentric.size(), 3))) {
        for (const double ring : rings.tan_theta) {
            const double stretch = tan_of_twice(anchor.tan_theta) / tan_of_twice(ring);
            if (!(stretch > 0 && std::abs(std::log(stretch)) < 0.6 * std::log(path_step))) continue;
            Match guess{{pose.centre, pose.lean, pose.path_px * stretch}};
            for (const auto& [seen, length_px] : concentric) {
                const double own = tan_of_half(tan_of_twice(seen.tan_theta) / stretch);
                const size_t nearest = rings.nearest(own);
                const double tolerance_px = grain_px + 0.003 * std::abs(own - ring) / seen.per_px;
                guess.score += length_px * evidence_of((own - rings.tan_theta[nearest]) / seen.per_px, tolerance_px,
                                                       rings.gap_at(nearest) / seen.per_px);
            }
            guesses.push_back(guess);
        }
    }
}

Match settle(std::vector<Arc> arcs, const Rings& rings, Pose pose, double grain_px) {
    for (const double tolerance : {2.0, 1.0, 0.5, 0.3}) {
        for (Arc& arc : arcs) arc.tan_theta = rings.tan_theta[rings.nearest(look_at(pose, arc).mean.tan_theta)];
        pose = fit_pose(pose, arcs, tolerance * grain_px, 15).pose;
    }
    const PoseFit kept = fit_pose(pose, arcs, 0.3 * grain_px, 1);
    const PoseFit flipped =
        fit_pose({pose.centre, {-pose.lean.x, -pose.lean.y}, pose.path_px}, arcs, 0.3 * grain_px, 25);
    Match match{flipped.cost < kept.cost ? flipped.pose : kept.pose};
    double concentric = 0, on_rings = 0, misses = 0;
    for (const Arc& arc : arcs) {
        const auto [mean, scatter_px] = look_at(match.pose, arc);
        const size_t ring = rings.nearest(mean.tan_theta);
        const double off_px = std::abs(mean.tan_theta - rings.tan_theta[ring]) / mean.per_px;
        const double gap_px = rings.gap_at(ring) / mean.per_px;
        const double miss_px = std::hypot(off_px, scatter_px);
        match.score += arc.length_px * evidence_of(miss_px, 0.4 * grain_px, gap_px);
        // Rings that are too close make one ridge between them, and nothing is known beyond the last.
        const bool is_blend = gap_px < 5 * grain_px && off_px < gap_px;
        if (scatter_px > 0.7 * grain_px || is_blend || (mean.tan_theta > rings.tan_theta.back() && off_px > grain_px))
            continue;
        const double worth = arc.length_px * std::sqrt(arc.strength);
        concentric += worth;
        if (off_px > grain_px) continue;
        on_rings += worth;
        misses += worth * miss_px * miss_px;
    }
    match.explained = on_rings > 0 ? on_rings / concentric : 0;
    match.miss_px = on_rings > 0 ? std::sqrt(misses / on_rings) : INFINITY;
    return match;
}

/// Whether both put the best arcs on the same rings.
bool are_alike(const Match& one, const Match& other, std::span<const Arc> arcs, const Rings& rings) {
    const std::span best = arcs.first(std::min<size_t>(arcs.size(), 20));
    const auto agrees = [&](const Arc& arc) {
        return rings.nearest(one.pose.at(arc.points.front()).tan_theta) ==
               rings.nearest(other.pose.at(arc.points.front()).tan_theta);
    };
    return 5 * std::ranges::count_if(best, agrees) > 4 * std::ssize(best);
}

std::vector<Match> best_unlike(std::vector<Match> all, size_t count, std::span<const Arc> arcs, const Rings& rings) {
    std::erase_if(all, [](const Match& one) { return !std::isfinite(one.score); });
    std::ranges::stable_sort(all, std::greater{}, &Match::score);
    std::vector<Match> best;
    for (const Match& one : all) {
        const auto is_like = [&](const Match& other) { return are_alike(one, other, arcs, rings); };
        if (best.size() < count && std::ranges::none_of(best, is_like)) best.push_back(one);
    }
    return best;
}

}  // namespace

size_t Rings::nearest(double value) const {
    const auto above = std::lower_bound(tan_theta.begin() + 1, tan_theta.end() - 1, value);
    return static_cast<size_t>(above - tan_theta.begin()) - (*above - value > value - above[-1] ? 1 : 0);
}

double Rings::gap_at(size_t ring) const {
    const double inwards = tan_theta[ring] - (ring > 0 ? tan_theta[ring - 1] : 0);
    return ring + 1 < tan_theta.size() ? std::min(inwards, tan_theta[ring + 1] - tan_theta[ring]) : inwards;
}

std::vector<Match> match_rings(std::span<const Arc> arcs, const Rings& rings, double grain_px) {
    const PixelPosition centre = common_centre(arcs);
    std::vector<double> radii_px;
    for (const Arc& arc : arcs)
        radii_px.push_back(std::hypot(arc.points.front().x - centre.x, arc.points.front().y - centre.y));
    std::ranges::sort(radii_px);
    // The middle arc lies somewhere from the first ring to the last, or to 65°.
    const double usual_px = radii_px[radii_px.size() / 2];
    const double longest_px = 1.5 * usual_px / tan_of_twice(std::min(rings.tan_theta.front(), 0.64));
    const double shortest_px = usual_px / tan_of_twice(std::min(rings.tan_theta.back(), 0.64)) / 1.5;
    if (!(shortest_px > 0 && longest_px < 1e4 * shortest_px)) return {};
    std::vector<Match> guesses;
    Pose pose{centre};
    for (int step = 0; longest_px / std::pow(path_step, step) > shortest_px; ++step) {
        pose = make_concentric(arcs, centre, pose, longest_px / std::pow(path_step, step), grain_px);
        add_guesses(arcs, rings, pose, grain_px, guesses);
    }
    std::vector<Match> matches = best_unlike(std::move(guesses), 10, arcs, rings);
    for (Match& match : matches) match = settle({arcs.begin(), arcs.end()}, rings, match.pose, grain_px);
    return best_unlike(std::move(matches), 10, arcs, rings);
}

}  // namespace beambroker::powder
