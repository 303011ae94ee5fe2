#include <numeric>

#include <Eigen/Cholesky>

#include "analysis/crystallography/merge/absorption.hpp"
#include "analysis/crystallography/merge/scaling.hpp"

namespace beambroker::merging {
namespace {

using Eigen::Index;

/// The normal equations are dense, so their size is bounded.
constexpr size_t most_parameters = 1200;

/// The logarithm of a row's scale is the sum of these factors, each times its parameter.
struct Terms {
    std::array<Index, 6 + RayHarmonics::count> parameters;
    std::array<double, 6 + RayHarmonics::count> factors;
    size_t count = 0;

    void add(Index parameter, double factor) { parameters[count] = parameter, factors[count++] = factor; }
    double sum(const Eigen::VectorXd& values) const {
        double total = 0;
        for (size_t i = 0; i < count; ++i) total += factors[i] * values[parameters[i]];
        return total;
    }
};

/// A quadratic spline along a sweep, or with no stretches a constant.
struct Spline {
    Index first = 0;
    Index stretches = 0;
    double length_deg = 0;

    Index size() const { return stretches > 0 ? stretches + 2 : 1; }
    void add_terms(double angle_deg, double factor, Terms& terms) const {
        if (stretches == 0) return terms.add(first, factor);
        const double place = std::clamp(angle_deg / length_deg, 0.0, 1 - 1e-9) * static_cast<double>(stretches);
        const auto stretch = static_cast<Index>(place);
        const double part = place - static_cast<double>(stretch);
        terms.add(first + stretch, factor * (1 - part) * (1 - part) / 2);
        terms.add(first + stretch + 1, factor * (0.5 + part * (1 - part)));
        terms.add(first + stretch + 2, factor * part * part / 2);
    }
    double at(double angle_deg, const Eigen::VectorXd& values) const {
        Terms terms;
        add_terms(angle_deg, 1, terms);
        return terms.sum(values);
    }
};

struct SweepParameters {
    Spline log_scale;
    Spline b_A2;
    std::optional<RayHarmonics> harmonics;
    Index first_harmonic = 0;
};

struct NormalEquations {
    Eigen::MatrixXd matrix;  // its lower half
    Eigen::VectorXd right;

    explicit NormalEquations(Index size)
        : matrix{Eigen::MatrixXd::Zero(size, size)}, right{Eigen::VectorXd::Zero(size)} {}

    /// The parameters are in ascending order.
    void add_product(std::span<const Index> parameters, std::span<const double> factors, double weight) {
        for (size_t i = 0; i < parameters.size(); ++i) {
            double* const column = &matrix(0, parameters[i]);
            const double weighted = weight * factors[i];
            for (size_t j = i; j < parameters.size(); ++j) column[parameters[j]] += weighted * factors[j];
        }
    }
};

class SweepScaler {
public:
    SweepScaler(const Table& table, const Uniques& uniques) : uniques_{uniques} {
        constexpr double scale_spacing_deg = 5;
        constexpr double b_spacing_deg = 20;
        constexpr double rows_for_each_stretch = 120;
        const double allowance = 1.0 * most_parameters / static_cast<double>(table.crystals.size());
        Index size = 0;
        for (const TableCrystal& crystal : table.crystals) {
            const std::span<const Row> rows = table.rows_of(crystal);
            const double length_deg = crystal.frames * crystal.source.step_deg;
            const double most = std::min(static_cast<double>(rows.size()) / rows_for_each_stretch, allowance / 2 - 3);
            const auto spline = [&](double stretches) {
                const Spline made{size, static_cast<Index>(std::max(stretches, 0.0)), length_deg};
                size += made.size();
                return made;
            };
            SweepParameters& sweep = sweeps_.emplace_back();
            sweep.log_scale = spline(std::min(std::ceil(length_deg / scale_spacing_deg), most));
            sweep.b_A2 = spline(std::min(std::round(length_deg / b_spacing_deg), most / 2));
            if (allowance >= 3 * RayHarmonics::count) sweep.harmonics = RayHarmonics::of(rows, uniques);
            sweep.first_harmonic = size;
            size += sweep.harmonics ? Index{RayHarmonics::count} : 0;
        }
        values_ = Eigen::VectorXd::Zero(size);
        for (size_t i = 0; const double scale : rough_scales(table, uniques)) {
            const Spline& spline = sweeps_[i++].log_scale;
            values_.segment(spline.first, spline.size()).setConstant(std::log(scale));
        }
    }

    size_t size() const { return static_cast<size_t>(values_.size()); }

    void apply(Table& table, const Threads& threads) const {
        threads.for_blocks(table.rows.size(), 4096, [&](size_t first, size_t end) {
            for (Row& row : std::span{table.rows}.subspan(first, end - first))
                row.scale = std::exp(static_cast<float>(std::clamp(terms_of(row).sum(values_), -25.0, 25.0)));
        });
    }

    /// One step of Gauss and Newton. Gives how far the scales have moved, as a root mean square share.
    double refine(const Table& table, std::span<const Mean> means, const Threads& threads) {
        // Sums are made in a fixed number of lots, so that they round alike with any number of threads.
        const size_t lots = size() < 300 ? 16 : 4;
        std::vector<NormalEquations> parts(lots, NormalEquations{values_.size()});
        threads.for_blocks(lots, 1, [&](size_t lot, size_t /*end*/) {
            Scratch scratch{Eigen::VectorXd::Zero(values_.size())};
            for (size_t unique = lot; unique < means.size(); unique += lots)
                add_reflection(table, table.equivalents(unique), means[unique], parts[lot], scratch);
        });
        NormalEquations& all = parts.front();
        for (size_t lot = 1; lot < lots; ++lot) all.matrix += parts[lot].matrix, all.right += parts[lot].right;
        restrain(table, all);
        const Eigen::VectorXd step = all.matrix.selfadjointView<Eigen::Lower>().ldlt().solve(all.right);
        if (!step.allFinite()) return 0;
        Mean squares;
        double greatest = 1;
        for (size_t i = 0; i < table.rows.size(); i += table.rows.size() / 500 + 1) {
            const double change = terms_of(table.rows[i]).sum(step);
            squares.add(change * change, 1);
            greatest = std::max(greatest, std::abs(change));
        }
        values_ += step / greatest;
        return std::sqrt(squares.value());
    }

    /// Takes out what all rows share, which no comparison can tell.
    void normalise() {
        const double first_b_A2 = sweeps_.front().b_A2.at(0, values_);
        const Spline& first = sweeps_.front().log_scale;
        const double level = values_.segment(first.first, first.size()).mean();
        for (const SweepParameters& sweep : sweeps_) {
            values_.segment(sweep.log_scale.first, sweep.log_scale.size()).array() -= level;
            values_.segment(sweep.b_A2.first, sweep.b_A2.size()).array() -= first_b_A2;
        }
    }

    std::vector<Strength> course_of(size_t crystal) const {
        constexpr int steps = 64;
        const SweepParameters& sweep = sweeps_[crystal];
        std::vector<Strength> course;
        for (int step = 0; step < steps; ++step) {
            const double angle_deg = (step + 0.5) / steps * sweep.log_scale.length_deg;
            course.push_back({std::exp(sweep.log_scale.at(angle_deg, values_)), sweep.b_A2.at(angle_deg, values_)});
        }
        return course;
    }

private:
    struct Scratch {
        Eigen::VectorXd shared;  // zero between reflections
        std::vector<Index> touched;
        std::vector<double> factors;
    };

    Terms terms_of(const Row& row) const {
        const SweepParameters& sweep = sweeps_[row.crystal];
        Terms terms;
        sweep.log_scale.add_terms(row.place, 1, terms);
        sweep.b_A2.add_terms(row.place, -uniques_[row.unique].inverse_d2 / 2, terms);
        if (!sweep.harmonics) return terms;
        for (Index next = sweep.first_harmonic; const double value : sweep.harmonics->at(row, uniques_))
            terms.add(next++, value);
        return terms;
    }

    /// The reflection's own intensity is a parameter too, and is eliminated at once.
    void add_reflection(const Table& table, std::span<const uint32_t> numbers, const Mean& mean,
                        NormalEquations& equations, Scratch& scratch) const {
        if (numbers.size() < 2 || !(mean.value() > 0)) return;
        double total_weight = 0, total_residual = 0;
        for (const uint32_t number : numbers) {
            const Row& row = table.rows[number];
            const double expected = row.scale * mean.value();
            const double residual = row.intensity - expected;
            // Rejected rows keep a little weight, or a stretch with a wrong scale could not be put right.
            const double weight = expected * expected / (row.variance + residual * residual / 16);
            const Terms terms = terms_of(row);
            equations.add_product({terms.parameters.data(), terms.count}, terms.factors, weight);
            for (size_t i = 0; i < terms.count; ++i) {
                const Index parameter = terms.parameters[i];
                equations.right[parameter] += weight * residual / expected * terms.factors[i];
                if (scratch.shared[parameter] == 0) scratch.touched.push_back(parameter);
                scratch.shared[parameter] += weight * terms.factors[i];
            }
            total_weight += weight;
            total_residual += weight * residual / expected;
        }
        std::ranges::sort(scratch.touched);
        scratch.factors.clear();
        for (const Index parameter : scratch.touched) {
            scratch.factors.push_back(std::exchange(scratch.shared[parameter], 0));
            equations.right[parameter] -= scratch.factors.back() * total_residual / total_weight;
        }
        equations.add_product(scratch.touched, scratch.factors, -1 / total_weight);
        scratch.touched.clear();
    }

    void restrain(const Table& table, NormalEquations& equations) const {
        constexpr double absorption_range = 0.02;
        Mean inverse_d2;
        for (size_t i = 0; i < table.rows.size(); i += table.rows.size() / 500 + 1)
            inverse_d2.add(uniques_[table.rows[i].unique].inverse_d2, 1);
        const auto hold = [&](const Spline& spline, double range, double range_of_step) {
            const double stiffness = 1 / (range_of_step * range_of_step);
            for (Index i = spline.first; i < spline.first + spline.size(); ++i) {
                equations.matrix(i, i) += 1 / (range * range);
                if (i == spline.first) continue;
                equations.add_product(std::array{i - 1, i}, std::array{-1.0, 1.0}, stiffness);
                equations.right.segment<2>(i - 1) -= stiffness * (values_[i] - values_[i - 1]) * Eigen::Vector2d{-1, 1};
            }
        };
        for (const SweepParameters& sweep : sweeps_) {
            hold(sweep.log_scale, 10, 0.1);
            hold(sweep.b_A2, 10 / inverse_d2.value(), 0.2 / inverse_d2.value());
            if (!sweep.harmonics) continue;
            const double stiffness = 1 / (absorption_range * absorption_range);
            equations.matrix.diagonal().segment<RayHarmonics::count>(sweep.first_harmonic).array() += stiffness;
            equations.right.segment<RayHarmonics::count>(sweep.first_harmonic) -=
                stiffness * values_.segment<RayHarmonics::count>(sweep.first_harmonic);
        }
    }

    const Uniques& uniques_;
    std::vector<SweepParameters> sweeps_;
    Eigen::VectorXd values_;
};

/// Reflections with about that many observations in all, drawn from those that have equivalents and some signal.
std::vector<bool> sample_for_scaling(const Table& table, const Uniques& uniques, size_t wanted) {
    std::vector<float> signal(uniques.size());
    for (const Row& row : table.rows) signal[row.unique] += row.intensity / row.sigma;
    std::vector<bool> chosen(uniques.size());
    for (const float least_signal : {2.0F, -INFINITY}) {
        size_t rows = 0;
        for (size_t unique = 0; unique < chosen.size(); ++unique) {
            const size_t count = table.equivalents(unique).size();
            chosen[unique] = count > 1 && signal[unique] > least_signal * static_cast<float>(count);
            rows += chosen[unique] ? count : 0;
        }
        if (rows < wanted / 10 && std::isfinite(least_signal)) continue;
        for (size_t unique = 0; unique < chosen.size() && rows > wanted; ++unique)
            chosen[unique] = chosen[unique] && (hash_of(uniques[unique].indices) >> 20) % rows < wanted;
        break;
    }
    return chosen;
}

}  // namespace

ErrorModel scale_sweeps(Table& table, const Uniques& uniques, const Threads& threads) {
    constexpr int most_rounds = 12;
    constexpr size_t least_sampled = 50'000;
    constexpr size_t rows_for_each_parameter = 250;
    if (table.crystals.size() > most_parameters / 2)
        fail("at most {} rotation series can be merged, not {}", most_parameters / 2, table.crystals.size());
    SweepScaler scaler{table, uniques};
    Table sample{table,
                 sample_for_scaling(table, uniques, std::max(least_sampled, rows_for_each_parameter * scaler.size()))};
    ErrorModel errors = ErrorModel::first_guess(false);
    for (int round = 0; round < most_rounds && !sample.rows.empty(); ++round) {
        scaler.apply(sample, threads);
        if (round > 0 && round % 2 == 0) {
            weigh(sample, errors, threads);
            errors = fit_errors(sample, errors);
        }
        const double moved = scaler.refine(sample, weigh(sample, errors, threads), threads);
        if (moved < 1e-3 && round >= 2) break;
    }
    scaler.normalise();
    scaler.apply(table, threads);
    for (size_t i = 0; i < table.crystals.size(); ++i) table.crystals[i].course = scaler.course_of(i);
    // The sample was chosen for its signal, so the errors are fitted to another.
    std::vector<bool> any(uniques.size());
    for (size_t unique = 0; unique < any.size(); unique += table.rows.size() / least_sampled + 1) any[unique] = true;
    Table unchosen{table, any};
    weigh(unchosen, errors, threads);
    return fit_errors(unchosen, errors);
}

}  // namespace beambroker::merging
