#include "analysis/scattering/fit/least_squares.hpp"

#include <Eigen/Cholesky>

namespace beambroker::saxs {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int most_steps = 300;
constexpr double infinite = std::numeric_limits<double>::infinity();

Eigen::Map<const VectorXd> vector_of(const std::vector<double>& values) {
    return {values.data(), std::ssize(values)};
}

/// A change of this size matters about as much for every parameter.
double natural_size(const Particles& model, size_t place) {
    using enum Parameter::Role;
    switch (model.parameters()[place].role) {
        case length:
        case spacing:
        case ratio: return std::max(model.values[place], 0.1);
        case angle:
        case angle_width: return 30;
        case volume_fraction: return 0.3;
        case density: return model.kind->form == Form::current ? 1 : 1e-6;
        default: return 1;
    }
}

MatrixXd normal_matrix(const MatrixXd& slopes) {
    return slopes.transpose().lazyProduct(slopes);
}

}  // namespace

LeastSquares::LeastSquares(Model& model, const Curve& data, const PerParameter<Freedom>& freedoms, Precision precision,
                           Deadline deadline)
    : model_{model}, data_{data}, freedoms_{freedoms}, precision_{precision}, deadline_{deadline} {
    for (const double error : data.error) weights_.push_back(1 / error);
    for (size_t parameter = first_of_body; parameter < most_parameters; ++parameter) {
        if (is_free(parameter)) moving_.push_back(parameter);
    }
}

Trial LeastSquares::solve_linear(const Particles& model, std::vector<double> shape) const {
    const VectorXd ones = vector_of(weights_);
    const VectorXd f = vector_of(shape).cwiseProduct(ones);
    const VectorXd y = vector_of(data_.intensity).cwiseProduct(ones);
    const double ff = f.dot(f), fo = f.dot(ones), oo = ones.dot(ones), fy = f.dot(y), oy = ones.dot(y);
    const auto limits_of = [&](size_t parameter) {
        const double value = model.values[parameter];
        return is_free(parameter) ? std::array{freedoms_[parameter].least, freedoms_[parameter].greatest}
                                  : std::array{value, value};
    };
    const std::array scales = limits_of(scale);
    const std::array levels = limits_of(background);

    Trial best{model, std::move(shape), std::vector<double>(data_.size()), infinite};
    const auto consider = [&](double factor, double level) {
        factor = std::clamp(factor, scales[0], scales[1]);
        level = std::clamp(level, levels[0], levels[1]);
        const double chi2 = (factor * f + level * ones - y).squaredNorm();
        if (!(chi2 < best.chi2)) return;
        best.chi2 = chi2;
        best.model.values[scale] = factor;
        best.model.values[background] = level;
    };
    // The least lies inside the limits, or on one of their edges.
    const double factor = (fy * oo - oy * fo) / (ff * oo - fo * fo);
    consider(factor, (oy - factor * fo) / oo);
    for (size_t side = 0; side < 2; ++side) {
        if (std::isfinite(scales[side])) consider(scales[side], (oy - scales[side] * fo) / oo);
        if (std::isfinite(levels[side])) consider((fy - levels[side] * fo) / ff, levels[side]);
    }
    Eigen::Map<VectorXd>{best.residuals.data(), y.size()} =
        best.model.values[scale] * f + best.model.values[background] * ones - y;
    return best;
}

double LeastSquares::flat_chi2(const Particles& model) const {
    const VectorXd ones = vector_of(weights_);
    const VectorXd y = vector_of(data_.intensity).cwiseProduct(ones);
    const double level = is_free(background) ? ones.dot(y) / ones.dot(ones) : model.values[background];
    return (level * ones - y).squaredNorm();
}

std::vector<Trial> LeastSquares::evaluate(std::span<const Particles> models) const {
    model_.set_points(data_);
    std::optional<Model::Rows> shapes = model_.shapes(models, precision_, deadline_);
    if (!shapes) throw TimeIsUp{};
    std::vector<Trial> trials;
    trials.reserve(models.size());
    for (size_t i = 0; i < models.size(); ++i) trials.push_back(solve_linear(models[i], std::move((*shapes)[i])));
    return trials;
}

std::vector<Particles> LeastSquares::nudged(const Particles& model) const {
    std::vector<Particles> models;
    for (const size_t parameter : moving_) {
        const double step = (precision_ == Precision::full ? 1e-7 : 3e-4) * natural_size(model, parameter);
        double& value = models.emplace_back(model).values[parameter];
        value += value + step > freedoms_[parameter].greatest ? -step : step;
    }
    return models;
}

Trial LeastSquares::minimise(const Particles& start) const {
    Trial trial = std::move(evaluate({&start, 1}).front());
    const auto count = std::ssize(moving_);
    const double enough = precision_ == Precision::full ? 1e-8 : 1e-6;
    double damping = 1e-3;
    trial.settled = count == 0;
    for (int step = 0; step < most_steps && !trial.settled && std::isfinite(trial.chi2); ++step) {
        const std::vector<Trial> near = evaluate(nudged(trial.model));
        MatrixXd slopes(std::ssize(trial.residuals), count);
        for (size_t i = 0; i < moving_.size(); ++i) {
            const size_t parameter = moving_[i];
            const double value = trial.model.values[parameter];
            auto column = slopes.col(static_cast<Index>(i));
            column =
                (vector_of(near[i].residuals) - vector_of(trial.residuals)) / (near[i].model.values[parameter] - value);
            const bool falls_downwards = column.dot(vector_of(trial.residuals)) > 0;
            const bool held =
                falls_downwards ? value <= freedoms_[parameter].least : value >= freedoms_[parameter].greatest;
            column *= held ? 0 : natural_size(trial.model, parameter);
        }
        const MatrixXd normal = normal_matrix(slopes);
        const VectorXd gradient = slopes.transpose().lazyProduct(vector_of(trial.residuals));
        const double negligible = enough * (trial.chi2 + 1e-3);
        for (bool improved = false; !improved && !trial.settled;) {
            MatrixXd damped = normal;
            damped.diagonal().array() += damping * normal.diagonal().mean() + 1e-300;
            VectorXd change = -damped.ldlt().solve(gradient);
            change /= std::max(1.0, 2 * change.cwiseAbs().maxCoeff());  // no radius is more than halved at once
            Particles next = trial.model;
            for (size_t i = 0; i < moving_.size(); ++i) {
                const size_t parameter = moving_[i];
                const double moved =
                    next.values[parameter] + change[static_cast<Index>(i)] * natural_size(trial.model, parameter);
                next.values[parameter] = std::clamp(moved, freedoms_[parameter].least, freedoms_[parameter].greatest);
            }
            if (!change.allFinite()) return trial;
            Trial tried = std::move(evaluate({&next, 1}).front());
            const double gain = trial.chi2 - tried.chi2;
            const double expected = -2 * gradient.dot(change) - change.dot(normal.lazyProduct(change));
            improved = gain > 0;
            if (improved) trial = std::move(tried);
            // A small gain under heavy damping only says that the step was short.
            trial.settled = expected < negligible && (damping < 1e-6 || !(gain > expected / 2));
            damping = std::max(damping * (gain > expected / 2 ? 0.1 : improved ? 2 : 10), 1e-12);
        }
    }
    return trial;
}

Solution LeastSquares::describe(const Trial& trial) const {
    const auto freedom = static_cast<double>(data_.size() - free_count());
    Solution solution{.model = trial.model, .chi2 = trial.chi2, .reduced_chi2 = trial.chi2 / freedom};
    solution.uncertainty.fill(std::numeric_limits<double>::quiet_NaN());
    const std::vector<Trial> near = evaluate(nudged(trial.model));
    std::vector<size_t> inside;
    MatrixXd slopes(std::ssize(weights_), static_cast<Index>(free_count()));
    for (size_t parameter = 0; parameter < most_parameters; ++parameter) {
        const double value = trial.model.values[parameter];
        solution.free[parameter] = is_free(parameter);
        solution.at_limit[parameter] =
            is_free(parameter) && (value <= freedoms_[parameter].least || value >= freedoms_[parameter].greatest);
        if (!is_free(parameter) || solution.at_limit[parameter]) continue;
        auto column = slopes.col(std::ssize(inside));
        inside.push_back(parameter);
        column = vector_of(weights_);
        if (parameter == scale) column.array() *= vector_of(trial.shape).array();
        if (parameter <= background) continue;
        const Trial& other = near[static_cast<size_t>(std::ranges::find(moving_, parameter) - moving_.begin())];
        column.array() *= (vector_of(other.shape) - vector_of(trial.shape)).array() *
                          (trial.model.values[scale] / (other.model.values[parameter] - value));
    }
    if (inside.empty()) return solution;
    slopes.conservativeResize(Eigen::NoChange, std::ssize(inside));
    VectorXd sizes(slopes.cols());
    for (Index i = 0; i < slopes.cols(); ++i) {
        sizes[i] = slopes.col(i).norm();
        slopes.col(i) /= sizes[i];
    }
    const Eigen::LDLT<MatrixXd> factors{normal_matrix(slopes)};
    // Below this, the rounding in the slopes is all that tells two parameters apart.
    const double least_pivot = precision_ == Precision::full ? 1e-11 : 1e-6;
    if (!slopes.allFinite() || !(factors.vectorD().minCoeff() > least_pivot)) return solution;
    for (Index i = 0; i < slopes.cols(); ++i) {
        const VectorXd axis = VectorXd::Unit(slopes.cols(), i);
        const VectorXd covariances = factors.solve(axis);
        solution.uncertainty[inside[static_cast<size_t>(i)]] = std::sqrt(covariances[i]) / sizes[i];
    }
    return solution;
}

}  // namespace beambroker::saxs
