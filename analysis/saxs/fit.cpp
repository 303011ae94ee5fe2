#include "analysis/saxs/fit.hpp"

#include <complex>
#include <utility>

#include "analysis/saxs/guinier.hpp"
#include "analysis/saxs/least_squares.hpp"

namespace beambroker::saxs {
namespace {

/// Polar over equatorial.
constexpr std::array shapes_tried{1 / 10.0, 1 / 4.0, 1 / 2.0, 0.8, 1.25, 2.0, 4.0, 10.0};
constexpr uint32_t rough_points = 5;
// Differences in χ², which grow with the reduced χ² where that is above 1.
constexpr double tie = 9;
constexpr double least_signal = 25;

PerParameter<Freedom> freedoms_for(const FitSettings& settings, bool oriented) {
    PerParameter<Freedom> freedoms = settings.freedoms;
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
        const bool usually = parameter == scale || parameter == background || parameter == radius_polar ||
                             parameter == radius_equatorial || parameter == azimuth_in(settings.model.form);
        freedoms[parameter].free =
            freedoms[parameter].free.value_or(usually) && (oriented || !is_about_angles(parameter));
    }
    return freedoms;
}

/// In which a pattern reaches furthest, from its second harmonic.
double azimuth_deg_of(const Curve& data) {
    std::complex<double> harmonic;
    for (size_t i = 0; i < data.size(); ++i) {
        const std::complex<double> place{data.qx[i], data.qy[i]};
        if (std::abs(place) > 0) harmonic += data.intensity[i] * place * place / std::abs(place);
    }
    return std::arg(harmonic) * 90 / std::numbers::pi;
}

class Fitter {
public:
    Fitter(Model& model, const Curve& data, bool has_errors, const FitSettings& settings)
        : data_{data},
          has_errors_{has_errors},
          given_{settings.model},
          freedoms_{freedoms_for(settings, data.oriented())},
          squares_{model, data, freedoms_, settings.precision, Clock::now() + from_seconds(settings.time_limit_s)} {}

    void run(Fit& fit) {
        if (data_.size() < squares_.free_count() + 2) {
            fit.status = FitStatus::too_few_points;
            return;
        }
        const std::optional<Guinier> guinier = find_guinier(data_);
        if (guinier) search({0.8 * guinier->rg_A, guinier->rg_A, 1.25 * guinier->rg_A}, 1);
        if (!guinier || (!fits_well() && (chooses(radius_polar) || chooses(radius_equatorial)))) search(all_sizes(), 2);
        for (std::optional<Trial>& trial : best_) {
            if (trial) trial = with_full_sampling(std::move(*trial));
        }
        conclude(fit);
    }

private:
    bool chooses(Parameter parameter) const {
        return freedoms_[parameter].free == true && !freedoms_[parameter].has_start;
    }
    double degrees_of_freedom() const { return static_cast<double>(data_.size() - squares_.free_count()); }

    bool fits_well() const {
        const double most = degrees_of_freedom() + 4 * std::sqrt(2 * degrees_of_freedom());
        return has_errors_ &&
               std::ranges::any_of(best_, [&](const auto& trial) { return trial && trial->chi2 < most; });
    }

    /// Radii of gyration, from too small for the range of q to too large for it.
    std::vector<double> all_sizes() const {
        double least_q = std::numeric_limits<double>::infinity();
        double greatest_q = 1e-4;
        for (size_t i = 0; i < data_.size(); ++i) {
            least_q = std::min(least_q, std::abs(data_.q(i)));
            greatest_q = std::max(greatest_q, std::abs(data_.q(i)));
        }
        std::vector<double> sizes{1 / greatest_q};
        while (sizes.back() * std::max(least_q, greatest_q / 1000) < 5) sizes.push_back(1.25 * sizes.back());
        return sizes;
    }

    /// Spreads are sampled sparsely until the fit is near its end.
    std::vector<Ellipsoid> starts(const std::vector<double>& sizes) const {
        std::vector<Ellipsoid> models{given_};
        for (Sampling& sampling : models.front().samplings) {
            if (sampling.points > rough_points)
                sampling = {rough_points, std::min(sampling.sigmas, 2.5), sampling.least, sampling.greatest};
        }
        const auto set = [&](Ellipsoid& model, Parameter parameter, double value) {
            const Freedom& freedom = freedoms_[parameter];
            if (chooses(parameter)) model.values[parameter] = std::clamp(value, freedom.least, freedom.greatest);
        };
        const auto vary = [&](const auto& choices, const auto& apply) {
            for (const Ellipsoid& model : std::exchange(models, {})) {
                for (const double choice : choices) apply(models.emplace_back(model), choice);
            }
        };
        if (chooses(radius_polar) || chooses(radius_equatorial)) {
            std::vector<Ellipsoid> sized;
            for (const double rg : sizes) {
                for (const double shape : shapes_tried) {
                    const double equatorial = rg * std::sqrt(5 / (2 + shape * shape));
                    set(sized.emplace_back(models.front()), radius_equatorial, equatorial);
                    set(sized.back(), radius_polar, shape * equatorial);
                }
            }
            models = std::move(sized);
        }
        const Parameter azimuth = azimuth_in(given_.form);
        const Parameter other = azimuth == phi ? theta : phi;
        if (chooses(azimuth)) {
            const double longest = azimuth_deg_of(data_);
            vary(std::array{longest, longest + (longest > 0 ? -90 : 90)},
                 [&](Ellipsoid& model, double angle) { set(model, azimuth, angle); });
        }
        if (chooses(other))
            vary(std::array{20.0, 70.0}, [&](Ellipsoid& model, double angle) { set(model, other, angle); });
        return models;
    }

    /// Follows the best prolate and the best oblate starts to their ends.
    void search(const std::vector<double>& sizes, size_t followed) {
        const std::vector<Ellipsoid> models = starts(sizes);
        std::vector<Trial> ranked;
        const size_t at_once = 1 + (1 << 20) / data_.size();
        for (size_t first = 0; first < models.size(); first += at_once) {
            for (const Trial& trial :
                 squares_.evaluate(std::span{models}.subspan(first, std::min(at_once, models.size() - first)))) {
                ranked.push_back({.model = trial.model, .chi2 = trial.chi2});
            }
        }
        std::ranges::stable_sort(ranked, {}, &Trial::chi2);
        std::array<size_t, 2> begun{};
        for (const Trial& start : ranked) {
            if (begun.at(side_of(start))++ >= followed) continue;
            Trial trial = squares_.minimise(std::move(squares_.evaluate({&start.model, 1}).front()));
            std::optional<Trial>& best = best_.at(side_of(trial));
            if (!best || trial.chi2 < best->chi2) best = std::move(trial);
        }
    }

    static size_t side_of(const Trial& trial) { return trial.prolate() ? 0 : 1; }

    Trial with_full_sampling(Trial trial) const {
        const auto was_rough = [&](Parameter parameter) {
            const bool spread = trial.model.values[width_of(parameter)] != 0;
            return spread && given_.sampling(parameter).points > rough_points &&
                   (data_.oriented() || !is_about_angles(parameter));
        };
        trial.model.samplings = given_.samplings;
        if (std::ranges::none_of(std::array{radius_polar, radius_equatorial, theta, phi}, was_rough)) return trial;
        return squares_.minimise(std::move(squares_.evaluate({&trial.model, 1}).front()));
    }

    Solution solution_of(const Trial& trial) const {
        Solution solution = squares_.describe(trial);
        if (!has_errors_) {
            for (double& uncertainty : solution.uncertainty) uncertainty *= std::sqrt(solution.reduced_chi2);
        }
        // A pattern looks the same after half a turn. In 2014, half a turn of phi alone mirrored it.
        for (const Parameter angle : {theta, phi}) {
            if (!solution.free[angle] || (angle == phi && given_.form == Form::of_2014)) continue;
            double folded = std::remainder(solution.model.values[angle], 180);
            if (angle != azimuth_in(given_.form)) folded = std::abs(folded);
            if (folded >= freedoms_[angle].least && folded <= freedoms_[angle].greatest)
                solution.model.values[angle] = folded;
        }
        return solution;
    }

    void conclude(Fit& fit) {
        // Where they tie but for rounding, as on a pattern, the prolate one is first.
        if (!best_[0] || (best_[1] && best_[1]->chi2 < best_[0]->chi2 * (1 - 1e-6) - 1e-3))
            std::swap(best_[0], best_[1]);
        const Trial& best = best_[0].value();
        const double noise = std::max(best.chi2 / degrees_of_freedom(), has_errors_ ? 1.0 : 1e-12);
        if (freedoms_[scale].free == true && !(squares_.flat_chi2(best.model) - best.chi2 > least_signal * noise)) {
            fit.status = FitStatus::no_signal;
            return;
        }
        if (!best.settled || !std::isfinite(best.chi2)) {
            fit.status = FitStatus::not_converged;
            return;
        }
        const Solution solution = solution_of(best);
        const std::optional<Trial>& other = best_[1];
        if (other && other->chi2 - best.chi2 < tie * noise &&
            std::abs(other->model.values[radius_polar] / best.model.values[radius_polar] - 1) > 0.01) {
            fit.rival = solution_of(*other);
        }
        fit.best = solution;
        fit.status = FitStatus::converged;
        for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
            const bool lacks = solution.free[parameter] && !solution.at_limit[parameter] &&
                               std::isnan(solution.uncertainty[parameter]);
            if (lacks) fit.status = FitStatus::undetermined;
        }
    }

    const Curve& data_;
    bool has_errors_;
    const Ellipsoid& given_;
    PerParameter<Freedom> freedoms_;
    LeastSquares squares_;
    std::array<std::optional<Trial>, 2> best_;  // prolate and oblate, and at the end the better first
};

}  // namespace

Fit fit_ellipsoid(Model& model, const Curve& curve, const FitSettings& settings) {
    const auto began = Clock::now();
    const Curve data = usable_points(curve);
    Fit fit{.oriented = curve.oriented(), .points = data.size()};
    model.set_points(data);
    try {
        Fitter{model, data, !curve.error.empty(), settings}.run(fit);
    } catch (const LeastSquares::TimeIsUp&) {
        fit.status = FitStatus::time_limit;
    }
    fit.seconds = seconds_since(began);
    return fit;
}

}  // namespace beambroker::saxs
