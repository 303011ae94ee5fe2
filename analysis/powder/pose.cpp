#include "analysis/powder/pose.hpp"

#include <algorithm>

#include <Eigen/Cholesky>

namespace beambroker::powder {
namespace {

using Change = Eigen::Vector<double, 5>;

Pose moved(const Pose& pose, const Change& by) {
    return {{pose.centre.x + by[0], pose.centre.y + by[1]},
            {pose.lean.x + by[2], pose.lean.y + by[3]},
            pose.path_px * std::exp(by[4])};
}

/// For each point, and then for a slight preference for no tilt, which settles one that the rings do not show.
Eigen::VectorXd misses_px(const Pose& pose, std::span<const Arc> arcs, Eigen::Index points, double tolerance_px) {
    Eigen::VectorXd misses(points + 2);
    std::vector<Pose::Seen> seen;
    Eigen::Index next = 0;
    for (const Arc& arc : arcs) {
        seen.clear();
        double sum = 0;
        for (const PixelPosition point : arc.points) sum += seen.emplace_back(pose.at(point)).tan_theta;
        const double ring = std::isnan(arc.tan_theta) ? sum / static_cast<double>(seen.size()) : arc.tan_theta;
        for (const auto [tan_theta, per_px] : seen) misses[next++] = (tan_theta - ring) / per_px;
    }
    misses.tail(2) << 0.3 * tolerance_px * pose.lean.x, 0.3 * tolerance_px * pose.lean.y;
    return misses;
}

/// By Cauchy's law for each arc.
double cost_of(const Eigen::VectorXd& misses, std::span<const Arc> arcs, double tolerance_px,
               Eigen::VectorXd* weights = nullptr) {
    const double squared = tolerance_px * tolerance_px;
    double cost = misses.tail(2).squaredNorm() / squared;
    for (Eigen::Index first = 0; const Arc& arc : arcs) {
        const auto count = std::ssize(arc.points);
        const double excess = misses.segment(first, count).squaredNorm() / (static_cast<double>(count) * squared);
        cost += arc.weight * static_cast<double>(count) * std::log1p(excess);
        if (weights != nullptr) weights->segment(first, count).setConstant(arc.weight / (1 + excess));
        first += count;
    }
    return cost;
}

}  // namespace

ArcSeen look_at(const Pose& pose, const Arc& arc) {
    const auto count = static_cast<double>(arc.points.size());
    const double first = pose.at(arc.points.front()).tan_theta;
    double sum = 0, squares = 0, per_px = 0;
    for (const PixelPosition point : arc.points) {
        const Pose::Seen seen = pose.at(point);
        sum += (seen.tan_theta - first) / count;
        squares += (seen.tan_theta - first) * (seen.tan_theta - first) / count;
        per_px += seen.per_px / count;
    }
    return {{first + sum, per_px}, std::sqrt(std::max(squares - sum * sum, 0.0)) / per_px};
}

PoseFit fit_pose(const Pose& start, std::span<const Arc> arcs, double tolerance_px, int most_steps) {
    constexpr double steepest = 0.9;
    constexpr std::array nudges{1e-3, 1e-3, 1e-6, 1e-6, 1e-6};
    Eigen::Index points = 0;
    for (const Arc& arc : arcs) points += std::ssize(arc.points);
    const int free = std::ranges::all_of(arcs, [](const Arc& arc) { return std::isnan(arc.tan_theta); }) ? 4 : 5;
    Eigen::VectorXd misses = misses_px(start, arcs, points, tolerance_px);
    Eigen::VectorXd weights = Eigen::VectorXd::Ones(points + 2);
    PoseFit fit{start, cost_of(misses, arcs, tolerance_px)};
    double damping = 1e-5;
    for (int step = 0; step < most_steps; ++step) {
        cost_of(misses, arcs, tolerance_px, &weights);
        Eigen::Matrix<double, Eigen::Dynamic, 5> slopes = Eigen::MatrixXd::Zero(points + 2, 5);
        for (int i = 0; i < free; ++i) {
            const double nudge = nudges.at(static_cast<size_t>(i));
            slopes.col(i) =
                (misses_px(moved(fit.pose, nudge * Change::Unit(i)), arcs, points, tolerance_px) - misses) / nudge;
        }
        const Eigen::Matrix<double, Eigen::Dynamic, 5> weighted = weights.asDiagonal() * slopes;
        const Eigen::Matrix<double, 5, 5> normal = weighted.transpose().lazyProduct(slopes);
        const Change gradient = weighted.transpose().lazyProduct(misses);
        const double before = fit.cost;
        for (int tries = 0; tries < 10 && !(fit.cost < before); ++tries) {
            Eigen::Matrix<double, 5, 5> damped = normal;
            damped.diagonal() = (1 + damping) * normal.diagonal().array() + 1e-12;
            const Pose tried = moved(fit.pose, -damped.ldlt().solve(gradient));
            damping *= 10;
            if (!(std::hypot(tried.lean.x, tried.lean.y) < steepest)) continue;
            Eigen::VectorXd its_misses = misses_px(tried, arcs, points, tolerance_px);
            const double cost = cost_of(its_misses, arcs, tolerance_px);
            if (!(cost < before)) continue;
            fit = {tried, cost};
            misses = std::move(its_misses);
            damping = std::max(damping / 100, 1e-12);
        }
        if (!(fit.cost < before * (1 - 1e-5))) break;
    }
    return fit;
}

}  // namespace beambroker::powder
