#include "analysis/crystallography/sweep/course.hpp"

#include <algorithm>

#include "analysis/crystallography/sweep/mosaic.hpp"

namespace beambroker::sweep {
namespace {

bool indexes(const SweepModel& model, const indexing::Experiment& experiment, const JoinedSpot& spot,
             double tolerance) {
    const Lattice& lattice = model.crystal.lattice;
    const Vec3 vector = experiment.vector_of(spot.seen);
    const Vec3 motion = lattice.indices_of(cross(model.scan.axis, vector));
    const double reach = std::abs(model.scan.increment_rad) / 2;
    return indexing::greatest_part(indexing::misfit_along(lattice.indices_of(vector), motion, reach)) < tolerance;
}

size_t count_indexed(const SweepModel& model, std::span<const JoinedSpot> spots, double tolerance) {
    const indexing::Experiment experiment{model.geometry, model.scan};
    return static_cast<size_t>(std::ranges::count_if(
        spots, [&](const JoinedSpot& spot) { return indexes(model, experiment, spot, tolerance); }));
}

}  // namespace

Course::Course(SweepModel model, const Wedges& wedges, std::span<const JoinedSpot> spots, const IndexSettings& settings)
    : whole_{std::move(model)} {
    constexpr size_t least_to_tell = 20;
    std::vector<std::vector<JoinedSpot>> by_wedge(wedges.list().size());
    for (const JoinedSpot& spot : spots) by_wedge[wedges.number_of(spot.seen.frame)].push_back(spot);
    std::vector<double> shares;
    for (std::vector<JoinedSpot>& own : by_wedge) {
        Stretch& stretch = stretches_.emplace_back(Stretch{wedges.list()[stretches_.size()].scan});
        std::ranges::stable_sort(own, {}, [](const JoinedSpot& spot) { return spot.seen.frame; });
        follow(stretch, own, settings);
        if (by_wedge.size() == 1 || own.size() < least_to_tell) {
            shares.push_back(-1);
            continue;
        }
        const SweepModel middle = at(stretches_.size() - 1, own[own.size() / 2].seen.frame).value();
        shares.push_back(static_cast<double>(count_indexed(middle, own, settings.index_tolerance)) /
                         static_cast<double>(own.size()));
    }
    // A wedge of another crystal must not be integrated with this one's lattice.
    const double least_share = std::ranges::max(shares) / 3;
    for (size_t i = 0; i < shares.size(); ++i) stretches_[i].fits = shares[i] < 0 || shares[i] >= least_share;

    // A drift would otherwise pass for mosaic spread.
    if (std::ranges::none_of(stretches_, [](const Stretch& stretch) { return stretch.nodes.size() > 1; })) return;
    std::vector<JoinedSpot> strongest{spots.begin(), spots.end()};
    std::ranges::stable_sort(strongest, std::greater{}, &JoinedSpot::counts);
    std::vector<Extent> extents;
    for (const JoinedSpot& spot : strongest) {
        if (extents.size() >= extents_wanted(whole_.crystal.spots)) break;
        const std::optional<SweepModel> local = at(wedges.number_of(spot.seen.frame), spot.seen.frame);
        if (!local || spot.seen.cut || !indexes(*local, {local->geometry, local->scan}, spot, settings.index_tolerance))
            continue;
        if (const auto extent = extent_of(*local, spot)) extents.push_back(*extent);
    }
    if (extents.size() >= least_to_tell) whole_.crystal.mosaic = mosaic_of(extents);
}

// From the middle outwards, each from its neighbour, so that it keeps up with a drift that the whole cannot follow.
void Course::follow(Stretch& stretch, std::span<const JoinedSpot> spots, const IndexSettings& settings) const {
    constexpr double spacing_rad = radians(10);
    constexpr size_t spots_for_each_step = 100;
    if (spots.size() < spots_for_each_step) return;
    const double first = spots.front().seen.frame;
    const double length = spots.back().seen.frame - first;
    const auto steps = std::min(static_cast<size_t>(length * std::abs(stretch.scan.increment_rad) / spacing_rad + 0.25),
                                spots.size() / spots_for_each_step);
    if (steps < 2) return;
    const double step = length / static_cast<double>(steps);
    const auto frame_of = [](const JoinedSpot& spot) { return spot.seen.frame; };
    const indexing::RefineOptions options{settings.index_tolerance, whole_.crystal.lattice.cell(),
                                          whole_.crystal.bravais};
    const auto refine_at = [&](size_t number, const Node& start) -> std::optional<Node> {
        const double middle = first + static_cast<double>(number) * step;
        const std::span near{std::ranges::lower_bound(spots, middle - step, {}, frame_of),
                             std::ranges::upper_bound(spots, middle + step, {}, frame_of)};
        if (near.size() < spots_for_each_step / 2) return std::nullopt;
        std::vector<indexing::Observation> seen;
        double frames = 0;
        for (const JoinedSpot& spot : near) frames += seen.emplace_back(spot.seen).frame;
        const Crystal found =
            refine({whole_.geometry, stretch.scan}, seen, {start.lattice}, options, start.shift_m).crystal;
        if (found.spots < spots_for_each_step / 2 || found.share < whole_.crystal.share / 2) return std::nullopt;
        return Node{frames / static_cast<double>(seen.size()), found.lattice, found.detector_shift_m};
    };
    Node middle{0, whole_.crystal.lattice};
    for (const bool upwards : {true, false}) {
        Node last = middle;
        for (size_t number = steps / 2 - (upwards ? 0 : 1); number <= steps; upwards ? ++number : --number) {
            if (const auto node = refine_at(number, last)) stretch.nodes.push_back(last = *node);
            if (number == steps / 2) middle = last;
        }
    }
    std::ranges::sort(stretch.nodes, {}, &Node::frame);
    const auto too_near = [&](const Node& one, const Node& next) { return next.frame - one.frame < step / 4; };
    stretch.nodes.erase(std::ranges::unique(stretch.nodes, too_near).begin(), stretch.nodes.end());
}

std::optional<SweepModel> Course::at(size_t wedge, double frame) const {
    const auto& [scan, nodes, fits] = stretches_.at(wedge);
    if (!fits) return std::nullopt;
    SweepModel model = whole_;
    model.scan = scan;
    if (nodes.size() < 2) return model;
    const auto next = std::ranges::upper_bound(nodes.begin() + 1, nodes.end() - 1, frame, {}, &Node::frame);
    const Node& before = next[-1];
    // The outermost nodes lie half a step inside the spots.
    const double share = std::clamp((frame - before.frame) / (next->frame - before.frame), -1.0, 2.0);
    const auto between = [&](Vec3 from, Vec3 to) { return from + share * (to - from); };
    const Lattice reciprocal = before.lattice.reciprocal();
    for (size_t i = 0; i < 3; ++i) {
        model.crystal.lattice.axes[i] = between(before.lattice.axes[i], next->lattice.axes[i]);
        const Vec3 change = next->lattice.axes[i] - before.lattice.axes[i];
        model.slip_rad = model.slip_rad + 0.5 / (next->frame - before.frame) * cross(reciprocal.axes[i], change);
    }
    const Vec3 shift_m = between(before.shift_m, next->shift_m);
    model.crystal.detector_shift_m = model.crystal.detector_shift_m + shift_m;
    model.geometry.corner_m = model.geometry.corner_m + shift_m;
    return model;
}

size_t Course::wedges_without_lattice() const {
    return static_cast<size_t>(std::ranges::count(stretches_, false, &Stretch::fits));
}

}  // namespace beambroker::sweep
