#include <algorithm>
#include <complex>
#include <numbers>
#include <numeric>
#include <utility>

#include "analysis/scattering/ellipsoid/least_squares.hpp"
#include "analysis/scattering/guinier.hpp"

namespace beambroker::saxs {
namespace {

constexpr uint32_t most_chosen_nodes = 1300;
/// Polar over equatorial.
constexpr std::array usual_shapes{1 / 10.0, 1 / 4.0, 1 / 2.0, 0.8, 1.25, 2.0, 4.0, 10.0};
constexpr std::array all_shapes{1 / 30.0, 1 / 10.0, 1 / 4.0, 1 / 2.0, 0.7, 0.9, 1.1, 1.4, 2.0, 4.0, 10.0, 30.0};
/// At 1 the curve would not change with the shape.
constexpr std::array nearly_a_sphere{1.02};
/// It keeps the fringes in phase up to q·R of about 100.
constexpr double fine_step = 1.02;
constexpr uint32_t rough_points = 5;

/// In which a pattern reaches furthest, from its second harmonic.
double azimuth_deg_of(const Curve& data) {
    std::complex<double> harmonic;
    for (size_t i = 0; i < data.size(); ++i) {
        const std::complex<double> place{data.qx[i], data.qy[i]};
        if (std::abs(place) > 0) harmonic += data.intensity[i] * place * place / std::abs(place);
    }
    return std::arg(harmonic) * 90 / std::numbers::pi;
}

/// The models from which a fit may begin. They differ only in the free parameters that were given no start.
class Starts {
public:
    /// Every one of `freedoms` says whether it is free.
    Starts(const Curve& data, const Ellipsoid& given, const PerParameter<Freedom>& freedoms)
        : data_{data}, given_{given}, freedoms_{freedoms}, turned_{given} {
        for (Sampling& sampling : turned_.front().samplings) {
            if (sampling.points <= rough_points) continue;
            sampling.points = rough_points;
            sampling.sigmas = std::min(sampling.sigmas, 2.5);
        }
        const auto vary = [&](Parameter parameter, std::array<double, 2> angles) {
            for (const Ellipsoid& model : std::exchange(turned_, {})) {
                for (const double angle : angles) set(turned_.emplace_back(model), parameter, angle);
            }
        };
        const Parameter azimuth = azimuth_in(given.form);
        const Parameter other = azimuth == phi ? theta : phi;
        if (chooses(azimuth)) {
            const double longest = azimuth_deg_of(data);
            vary(azimuth, {longest, longest + (longest > 0 ? -90 : 90)});
        }
        if (chooses(other)) vary(other, {20, 70});
    }

    bool chooses_radii() const { return chooses(radius_polar) || chooses(radius_equatorial); }

    /// These sample the spreads sparsely.
    std::vector<Ellipsoid> near(double rg_A) const {
        if (!chooses_radii()) return turned_;
        std::vector<Ellipsoid> models;
        for (const double factor : {0.8, 1.0, 1.25}) add(models, factor * rg_A, usual_shapes);
        return models;
    }

    /// Likewise, from too small for the range of q to far too large for it.
    std::vector<Ellipsoid> of_all_sizes() const {
        constexpr int fine_steps_in_a_coarse_one = 8;
        double least_q = std::numeric_limits<double>::infinity();
        double greatest_q = 1e-4;
        for (size_t i = 0; i < data_.size(); ++i) {
            least_q = std::min(least_q, std::abs(data_.q(i)));
            greatest_q = std::max(greatest_q, std::abs(data_.q(i)));
        }
        const double steps = std::log(std::min(20 * greatest_q / least_q, 2000.0) / 0.7) / std::log(fine_step);
        std::vector<Ellipsoid> models;
        for (int step = 0; step == 0 || step < steps; ++step) {
            const double rg_A = 0.7 / greatest_q * std::pow(fine_step, step);
            add(models, rg_A, nearly_a_sphere);
            if (step % fine_steps_in_a_coarse_one == 0) add(models, rg_A, all_shapes);
        }
        return models;
    }

    /// Three lines of small steps through `model`: along each radius, and along both.
    std::vector<std::vector<Ellipsoid>> lines_through(const Ellipsoid& model) const {
        constexpr int steps = 60;
        std::vector<std::vector<Ellipsoid>> lines;
        for (const auto& [polar, equatorial] : {std::pair{1, 0}, {0, 1}, {1, 1}}) {
            std::vector<Ellipsoid>& line = lines.emplace_back();
            for (int step = -steps; step <= steps; ++step) {
                set(line.emplace_back(model), radius_polar,
                    model.values[radius_polar] * std::pow(fine_step, polar * step));
                set(line.back(), radius_equatorial,
                    model.values[radius_equatorial] * std::pow(fine_step, equatorial * step));
            }
        }
        return lines;
    }

    /// With the spreads sampled as they were given, if that changes anything.
    std::optional<Ellipsoid> fully_sampled(Ellipsoid model) const {
        const auto was_rough = [&](Parameter parameter) {
            return model.values[width_of(parameter)] != 0 && given_.sampling(parameter).points > rough_points &&
                   (data_.oriented() || !is_about_angles(parameter));
        };
        model.samplings = given_.samplings;
        return std::ranges::any_of(std::array{radius_polar, radius_equatorial, theta, phi}, was_rough)
                   ? std::optional{model}
                   : std::nullopt;
    }

private:
    bool chooses(Parameter parameter) const {
        return freedoms_[parameter].free == true && !freedoms_[parameter].has_start;
    }

    void set(Ellipsoid& model, Parameter parameter, double value) const {
        const Freedom& freedom = freedoms_[parameter];
        if (chooses(parameter)) model.values[parameter] = std::clamp(value, freedom.least, freedom.greatest);
    }

    void add(std::vector<Ellipsoid>& models, double rg_A, std::span<const double> shapes) const {
        for (const double shape : shapes) {
            const double equatorial = rg_A * std::sqrt(5 / (2 + shape * shape));
            for (const Ellipsoid& model : turned_) {
                set(models.emplace_back(model), radius_equatorial, equatorial);
                set(models.back(), radius_polar, shape * equatorial);
            }
        }
    }

    const Curve& data_;
    const Ellipsoid& given_;
    const PerParameter<Freedom>& freedoms_;
    std::vector<Ellipsoid> turned_;
};

/// Some of the points, with errors of at least `share` of the intensity round them. A point in a deep minimum weighs so
/// much by its true error that χ² falls only within a percent of the right radii.
Curve softened(const Curve& data, double share) {
    std::vector<size_t> order(data.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> q(data.size());
    for (size_t i = 0; i < q.size(); ++i) q[i] = std::abs(data.q(i));
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair{q[i], i}; });
    const size_t outer = 1 + data.size() / 10;
    double level = 0;
    for (const size_t i : std::span{order}.last(outer)) level += data.intensity[i] / static_cast<double>(outer);
    std::vector<double> sums{0};
    for (const size_t i : order) sums.push_back(sums.back() + std::abs(data.intensity[i] - level));

    Curve soft = data;
    std::vector<bool> kept(data.size());
    const size_t stride = 1 + data.size() / (data.oriented() ? 1500 : 300);
    for (size_t place = 0, from = 0, end = 0; place < order.size(); place += place < 20 ? 1 : stride) {
        const size_t i = order[place];
        while (q[order[from]] < 0.85 * q[i]) ++from;
        while (end < order.size() && q[order[end]] <= 1.15 * q[i]) ++end;
        const double round_it = (sums[end] - sums[from]) / static_cast<double>(end - from);
        soft.error[i] = std::hypot(data.error[i], share * round_it);
        kept[i] = true;
    }
    return soft.only([&](size_t i) { return kept[i]; });
}

size_t side_of(const Trial& trial) {
    return trial.prolate() ? 0 : 1;
}

/// Without their curves, which would take too much memory.
std::vector<Trial> rate(const LeastSquares& squares, std::span<const Ellipsoid> models) {
    std::vector<Trial> rated;
    const size_t at_once = 1 + (1 << 19) / squares.data().size();
    for (size_t first = 0; first < models.size(); first += at_once) {
        for (const Trial& trial : squares.evaluate(models.subspan(first, std::min(at_once, models.size() - first)))) {
            rated.push_back({.model = trial.model, .chi2 = trial.chi2});
        }
    }
    return rated;
}

/// So many of each side.
std::vector<Ellipsoid> best_of(std::vector<Trial> trials, size_t count) {
    std::ranges::stable_sort(trials, {}, &Trial::chi2);
    std::array<size_t, 2> taken{};
    std::vector<Ellipsoid> models;
    for (const Trial& trial : trials) {
        if (taken.at(side_of(trial))++ < count) models.push_back(trial.model);
    }
    return models;
}

class Search {
public:
    Search(const LeastSquares& squares, const Ellipsoid& given, bool has_errors)
        : exact_{squares},
          data_{squares.data()},
          given_{given},
          has_errors_{has_errors},
          starts_{data_, given, squares.freedoms()} {}

    Minima run() {
        const std::optional<Guinier> guinier = find_guinier(data_);
        if (guinier || !starts_.chooses_radii()) {
            for (const Ellipsoid& start : best_of(rate(exact_, starts_.near(guinier ? guinier->rg_A : 0)), 1))
                offer(start);
        }
        if (starts_.chooses_radii() && !fits_well()) search_all_sizes();
        scan();
        if (!data_.oriented()) add_nodes();
        for (std::optional<Trial>& best : best_) {
            if (!best) continue;
            if (const std::optional<Ellipsoid> full = starts_.fully_sampled(best->model)) best = exact_.minimise(*full);
            best->model.samplings = given_.samplings;
        }
        return best_;
    }

private:
    /// χ² is as low as noise leaves it, and no trend is left in the residuals, which errors that are too large would
    /// hide.
    bool fits_well() const {
        const auto count = static_cast<double>(data_.size());
        return std::ranges::any_of(best_, [&](const std::optional<Trial>& best) {
            if (!best || (has_errors_ && best->chi2 > count + 4 * std::sqrt(2 * count))) return false;
            const std::vector<double>& residuals = best->residuals;
            const double alike = std::inner_product(residuals.begin() + 1, residuals.end(), residuals.begin(), 0.0);
            return best->chi2 < 1e-6 * count ||
                   (has_errors_ && alike < std::min(3 / std::sqrt(count), 0.3) * best->chi2);
        });
    }

    /// Whether it has led to something clearly better.
    bool offer(const Ellipsoid& start) {
        Trial trial = exact_.minimise(start);
        std::optional<Trial>& best = best_.at(side_of(trial));
        const bool clearly = !best || trial.chi2 < 0.99 * best->chi2;
        if (clearly || trial.chi2 < best->chi2) best = std::move(trial);
        return clearly;
    }

    const LeastSquares& firm() {
        if (!firm_) firm_.emplace(exact_.on(firm_data_ = softened(data_, 0.01)));
        return *firm_;
    }

    /// The best few after a fit to some of the points go on to all of them.
    bool follow(std::span<const Ellipsoid> starts) {
        std::vector<Trial> ends;
        for (const Ellipsoid& start : starts) ends.push_back(firm().minimise(start));
        bool better = false;
        for (const Ellipsoid& end : best_of(std::move(ends), 1)) better = offer(end) || better;
        return better;
    }

    void search_all_sizes() {
        const Curve soft_data = softened(data_, 0.15);
        const LeastSquares soft = exact_.on(soft_data);
        std::vector<Ellipsoid> starts = best_of(rate(soft, starts_.of_all_sizes()), 4);
        for (Ellipsoid& start : starts) start = soft.minimise(start).model;
        follow(starts);
    }

    /// One radius can be right while the other sits in a neighbouring fringe.
    void scan() {
        for (int round = 0; round < 4 && starts_.chooses_radii() && !fits_well(); ++round) {
            std::vector<Trial> dips;
            for (const std::optional<Trial>& best : best_) {
                if (!best) continue;
                for (const std::vector<Ellipsoid>& line : starts_.lines_through(best->model)) {
                    const std::vector<Trial> rated = rate(firm(), line);
                    for (size_t i = 1; i + 1 < rated.size(); ++i) {
                        const bool dip = rated[i].chi2 < rated[i - 1].chi2 && rated[i].chi2 <= rated[i + 1].chi2;
                        if (dip && i != rated.size() / 2) dips.push_back(rated[i]);
                    }
                }
            }
            if (!follow(best_of(std::move(dips), 3))) return;
        }
    }

    /// The nodes that were given stay if they fit better, as they do a curve that was worked out with them.
    void add_nodes() {
        double greatest_q = 0;
        for (const double q : data_.qx) greatest_q = std::max(greatest_q, std::abs(q));
        bool better = false;
        for (const std::optional<Trial>& best : Minima{best_}) {
            const auto far_better = [&](const std::optional<Trial>& other) {
                return other && 3 * other->chi2 < best->chi2;
            };
            if (!best || std::ranges::any_of(best_, far_better)) continue;
            Ellipsoid finer = best->model;
            const double needed =
                16 + 0.6 * greatest_q * std::abs(finer.values[radius_polar] - finer.values[radius_equatorial]);
            while (finer.nodes < needed && 2 * finer.nodes <= most_chosen_nodes) finer.nodes *= 2;
            if (finer.nodes > best->model.nodes) better = offer(finer) || better;
        }
        if (better) scan();
    }

    const LeastSquares& exact_;
    const Curve& data_;
    const Ellipsoid& given_;
    bool has_errors_;
    Starts starts_;
    Curve firm_data_;
    std::optional<LeastSquares> firm_;
    Minima best_;
};

}  // namespace

Minima find_minima(const LeastSquares& squares, const Ellipsoid& given, bool has_errors) {
    return Search{squares, given, has_errors}.run();
}

}  // namespace beambroker::saxs
