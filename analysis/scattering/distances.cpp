#include "analysis/scattering/distances.hpp"

#include <numbers>
#include <numeric>

#include <Eigen/Eigenvalues>

#include "analysis/scattering/guinier.hpp"

namespace beambroker::saxs {
namespace {

constexpr double pi = std::numbers::pi;

/// In order, and averaged to a number that keeps the work short.
Curve thinned(const Curve& curve) {
    constexpr size_t most_points = 1200;
    std::vector<size_t> order(curve.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair{curve.qx[i], i}; });
    const size_t together = curve.size() / most_points + 1;
    Curve few;
    for (size_t first = 0; first < order.size(); first += together) {
        double weights = 0, q = 0, intensity = 0;
        for (const size_t i : std::span{order}.subspan(first, std::min(together, order.size() - first))) {
            const double weight = 1 / (curve.error[i] * curve.error[i]);
            weights += weight, q += weight * curve.qx[i], intensity += weight * curve.intensity[i];
        }
        few.qx.push_back(q / weights);
        few.intensity.push_back(intensity / weights);
        few.error.push_back(1 / std::sqrt(weights));
    }
    return few;
}

/// For one greatest distance D: p(r) = r cos(πr / 2D) Σ aₙ sin(nπr / D). It is Moore's series (J. Appl. Cryst. 13
/// (1980) 168) with a factor that ends p without a slope, as that of every body ends. Each aₙ is taken to be drawn from
/// a Gaussian whose width falls as 1/n³, which makes p smooth. The common factor of those widths, and that of the
/// errors, are left to the data.
class SineSeries {
public:
    SineSeries(const Curve& data, double d_max_A) : d_max_A_{d_max_A}, points_{static_cast<double>(data.size())} {
        const auto terms = std::min<Eigen::Index>(std::lround(data.qx.back() * d_max_A / pi) + 8, 80);
        const auto rows = static_cast<Eigen::Index>(data.size());
        Eigen::MatrixXd design(rows, terms);
        const Eigen::VectorXd weights = Eigen::Map<const Eigen::VectorXd>{data.error.data(), rows}.cwiseInverse();
        Eigen::VectorXd measured = Eigen::Map<const Eigen::VectorXd>{data.intensity.data(), rows}.cwiseProduct(weights);
        for (Eigen::Index i = 0; i < rows; ++i) {
            const double x = data.qx[static_cast<size_t>(i)] * d_max_A;
            const double cosine = std::cos(x);
            const auto transform = [&](double k, double sign) {
                return std::abs(x - k) < 1e-6 ? 1 / (2 * x) : sign * cosine / (k * k - x * x);
            };
            for (Eigen::Index n = 0; n < terms; ++n) design(i, n) = weights[i] * of_term(n, transform);
        }
        // A flat background takes what it can.
        term_levels_ = design.transpose() * weights / weights.squaredNorm();
        level_ = measured.dot(weights) / weights.squaredNorm();
        design.noalias() -= weights * term_levels_.transpose();
        measured -= level_ * weights;
        flat_chi2_ = measured.squaredNorm();

        Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(terms, terms);
        normal.selfadjointView<Eigen::Lower>().rankUpdate(design.transpose());
        const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> modes{normal};
        modes_ = modes.eigenvectors();
        strengths_ = modes.eigenvalues().array().max(0);
        shown_ = (modes_.transpose() * (design.transpose() * measured)).array();
        for (int step = 0; step < 150; ++step) {
            const double stiffness = strengths_.maxCoeff() * std::pow(10, -step / 10.0);
            const double evidence =
                -(points_ - 1) / 2 * std::log(misfit(stiffness)) - (strengths_ / stiffness).log1p().sum() / 2;
            if (evidence > log_evidence_) log_evidence_ = evidence, stiffness_ = stiffness;
        }
    }

    double d_max_A() const { return d_max_A_; }
    double log_evidence() const { return log_evidence_; }

    std::optional<Distances> distances() const {
        const Eigen::ArrayXd widths = (strengths_ + stiffness_).inverse();
        const Eigen::VectorXd factors = modes_ * (shown_ * widths).matrix();
        const double noise = misfit(stiffness_) / (points_ - 1);
        const auto error_of = [&](const Eigen::VectorXd& slopes) {
            return std::sqrt(noise * ((modes_.transpose() * slopes).array().square() * widths).sum());
        };
        const auto by_term = [&](const auto& value_of) {
            return Eigen::VectorXd{Eigen::VectorXd::NullaryExpr(factors.size(), value_of)};
        };
        const Eigen::VectorXd at_zero =
            by_term([](Eigen::Index n) { return of_term(n, [](double k, double sign) { return sign / (k * k); }); });
        const Eigen::VectorXd second_moments = by_term([&](Eigen::Index n) {
            return of_term(n, [&](double k, double sign) {
                return sign / (k * k) * 3 * d_max_A_ * d_max_A_ * (0.5 - 1 / (k * k));
            });
        });
        const double i0 = at_zero.dot(factors);
        const double rg_squared = second_moments.dot(factors) / i0;
        if (!(i0 > 3 * error_of(at_zero) && rg_squared > 0 && flat_chi2_ - misfit(stiffness_) > 50 * noise))
            return std::nullopt;

        Distances found{
            .d_max_A = d_max_A_,
            .rg_A = std::sqrt(rg_squared),
            .rg_error_A = error_of(second_moments - rg_squared * at_zero) / (2 * std::sqrt(rg_squared) * i0),
            .i0 = i0,
            .i0_error = error_of(at_zero),
            .background = level_ - term_levels_.dot(factors),
            .reduced_chi2 = (misfit(stiffness_) - stiffness_ * factors.squaredNorm()) /
                            (points_ - 1 - (strengths_ * widths).sum())};
        constexpr int steps = 100;
        for (int step = 0; step <= steps; ++step) {
            const double way = static_cast<double>(step) / steps;
            const Eigen::VectorXd heights = by_term([&](Eigen::Index n) {
                const auto height = [&](double k, double /*sign*/) {
                    return way * std::sin(k * way) / (4 * pi * d_max_A_);
                };
                return step == steps ? 0 : of_term(n, height);
            });
            found.r_A.push_back(way * d_max_A_);
            found.p.push_back(heights.dot(factors));
            found.p_errors.push_back(error_of(heights));
        }
        return found;
    }

private:
    /// Term n, counted from 0, is the mean of two waves r sin(k·r / D). `of_wave` is given k and sin k.
    template <class OfWave>
    static double of_term(Eigen::Index n, const OfWave& of_wave) {
        const double middle = pi * static_cast<double>(n + 1);
        const double sign = n % 2 == 0 ? 1 : -1;
        return (of_wave(middle - pi / 2, sign) + of_wave(middle + pi / 2, -sign)) / (2 * middle * middle * middle);
    }

    /// χ² with the penalty for roughness.
    double misfit(double stiffness) const {
        return std::max(flat_chi2_ - (shown_.square() / (strengths_ + stiffness)).sum(), 1e-11 * flat_chi2_);
    }

    double d_max_A_, points_;
    double level_ = 0, flat_chi2_ = 0, stiffness_ = 1, log_evidence_ = -HUGE_VAL;
    Eigen::VectorXd term_levels_;
    Eigen::MatrixXd modes_;
    Eigen::ArrayXd strengths_, shown_;  // of each mode
};

/// The mean and the standard deviation of the greatest distance, by its evidence.
std::pair<double, double> weigh_ends(const Curve& data, double least_A, double greatest_A) {
    constexpr int steps = 16;
    std::array<double, steps + 1> ends_A{}, evidence{};
    for (int round = 0; round < 3; ++round) {
        for (size_t i = 0; i <= steps; ++i) {
            ends_A[i] = least_A * std::pow(greatest_A / least_A, static_cast<double>(i) / steps);
            evidence[i] = SineSeries{data, ends_A[i]}.log_evidence();
        }
        const auto is_likely = [least = std::ranges::max(evidence) - 6](double value) { return value >= least; };
        const auto first = static_cast<size_t>(std::ranges::find_if(evidence, is_likely) - evidence.begin());
        const auto last =
            static_cast<size_t>(evidence.rend() - std::find_if(evidence.rbegin(), evidence.rend(), is_likely) - 1);
        if (first > steps || last - first > steps / 3) break;
        least_A = ends_A[std::max<size_t>(first, 1) - 1];
        greatest_A = ends_A[std::min<size_t>(last + 1, steps)];
    }
    const double best = std::ranges::max(evidence);
    double weights = 0, sum = 0, squares = 0;
    for (size_t i = 0; i <= steps; ++i) {
        const double weight = std::exp(evidence[i] - best);
        weights += weight, sum += weight * ends_A[i], squares += weight * ends_A[i] * ends_A[i];
    }
    return {sum / weights, std::sqrt(std::max(squares / weights - std::pow(sum / weights, 2), 0.0))};
}

}  // namespace

std::optional<Distances> find_distances(const Curve& curve, std::optional<double> d_max_A) {
    constexpr size_t least_points = 15;
    const std::optional<Guinier> guinier = find_guinier(curve);
    // What Guinier's line has left out is spoilt. Far out, the series would need too many terms.
    const double least_q = guinier ? guinier->q_min_inv_A : 1e-9;
    const double greatest_q = d_max_A ? 200 / *d_max_A : guinier ? 40 / guinier->rg_A : INFINITY;
    const Curve usable = usable_points(curve);
    Curve data = thinned(usable.only([&](size_t i) { return usable.qx[i] >= least_q && usable.qx[i] <= greatest_q; }));
    if (data.size() < least_points || !(data.qx.back() > 2 * data.qx.front())) return std::nullopt;
    double error_A = 0;
    if (!d_max_A) {
        const double greatest_A =
            guinier ? 6 * guinier->rg_A : std::min(2 * pi / data.qx.front(), 220 / data.qx.back());
        std::tie(d_max_A, error_A) = weigh_ends(data, guinier ? 1.6 * guinier->rg_A : pi / data.qx.back(), greatest_A);
        if (!std::isfinite(*d_max_A)) return std::nullopt;
    }
    std::optional<Distances> found = SineSeries{data, *d_max_A}.distances();
    if (!found || error_A == 0) return found;
    found->d_max_error_A = error_A;
    if (const std::optional<Distances> longer = SineSeries{data, *d_max_A + error_A}.distances()) {
        found->rg_error_A = std::hypot(found->rg_error_A, longer->rg_A - found->rg_A);
        found->i0_error = std::hypot(found->i0_error, longer->i0 - found->i0);
    }
    return found;
}

}  // namespace beambroker::saxs
