#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/scattering/fit/least_squares.hpp"
#include "analysis/scattering/fit/starts.hpp"
#include "analysis/scattering/guinier.hpp"

namespace beambroker::saxs {
namespace {

constexpr uint32_t most_chosen_nodes = 1300;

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
std::vector<Trial> rate(const LeastSquares& squares, std::span<const Particles> models) {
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
std::vector<Particles> best_of(std::vector<Trial> trials, size_t count) {
    std::ranges::stable_sort(trials, {}, &Trial::chi2);
    std::array<size_t, 2> taken{};
    std::vector<Particles> models;
    for (const Trial& trial : trials) {
        if (taken.at(side_of(trial))++ < count) models.push_back(trial.model);
    }
    return models;
}

class Search {
public:
    Search(const LeastSquares& squares, const Particles& given, bool has_errors)
        : exact_{squares},
          data_{squares.data()},
          given_{given},
          has_errors_{has_errors},
          starts_{data_, given, squares.freedoms()} {}

    Minima run() {
        const std::optional<Guinier> guinier = find_guinier(data_);
        if (guinier || !starts_.chooses_sizes()) {
            for (const Particles& start :
                 best_of(rate(exact_, starts_.near(guinier ? guinier->rg_A : 0)), starts_.breadth()))
                offer(start);
        }
        if (starts_.chooses_sizes() && !fits_well()) search_all_sizes();
        scan();
        if (!data_.oriented() && given_.kind->body->has_axis) add_nodes();
        for (std::optional<Trial>& best : best_) {
            if (!best) continue;
            if (const std::optional<Particles> full = starts_.fully_sampled(best->model)) best = exact_.minimise(*full);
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
    bool offer(const Particles& start) {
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
    bool follow(std::span<const Particles> starts) {
        std::vector<Trial> ends;
        for (const Particles& start : starts) ends.push_back(firm().minimise(start));
        bool better = false;
        for (const Particles& end : best_of(std::move(ends), 1)) better = offer(end) || better;
        return better;
    }

    void search_all_sizes() {
        const Curve soft_data = softened(data_, 0.15);
        const LeastSquares soft = exact_.on(soft_data);
        std::vector<Particles> starts = best_of(rate(soft, starts_.of_all_sizes()), 4 * starts_.breadth());
        for (Particles& start : starts) start = soft.minimise(start).model;
        follow(starts);
    }

    /// One radius can be right while the other sits in a neighbouring fringe.
    void scan() {
        for (int round = 0; round < 4 && starts_.chooses_sizes() && !fits_well(); ++round) {
            std::vector<Trial> dips;
            for (const std::optional<Trial>& best : best_) {
                if (!best) continue;
                for (const std::vector<Particles>& line : starts_.lines_through(best->model)) {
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
            Particles finer = best->model;
            // A cylinder's length gives a ripple at every angle.
            const auto [polar, equatorial] = finer.outline();
            const bool is_cylinder = finer.kind->body->kernel == Kernel::cylinder;
            const double needed =
                16 +
                0.6 * greatest_q * (is_cylinder ? 1.5 * std::hypot(polar, equatorial) : std::abs(polar - equatorial));
            while (finer.nodes < needed && 2 * finer.nodes <= most_chosen_nodes) finer.nodes *= 2;
            if (finer.nodes > best->model.nodes) better = offer(finer) || better;
        }
        if (better) scan();
    }

    const LeastSquares& exact_;
    const Curve& data_;
    const Particles& given_;
    bool has_errors_;
    Starts starts_;
    Curve firm_data_;
    std::optional<LeastSquares> firm_;
    Minima best_;
};

}  // namespace

Minima find_minima(const LeastSquares& squares, const Particles& given, bool has_errors) {
    return Search{squares, given, has_errors}.run();
}

}  // namespace beambroker::saxs
