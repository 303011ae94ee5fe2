#include <algorithm>

#include <Eigen/Cholesky>

#include "analysis/beam/rings.hpp"

namespace beambroker::beam {
namespace {

/// The centre, the tilt, and the gain's terms.
constexpr int first_gain = 4;
constexpr int unknowns = first_gain + Rings::gain_terms;
using Vector = Eigen::Matrix<double, unknowns, 1>;
using Matrix = Eigen::Matrix<double, unknowns, unknowns>;
using Row = std::array<double, unknowns>;

constexpr double knots_per_cell = 2;
constexpr double fewest_cells_in_ring = 4;
constexpr double outlier_sigmas = 3;
constexpr double slope_sigmas = 4;
constexpr double usual_log_gain = 0.3;
constexpr double lopsided_sigmas = 3;
constexpr int most_rounds = 25;
constexpr size_t sector_count = 8;
constexpr size_t zone_count = 5;
constexpr double bands_per_half_size = 16;

/// A cell, with the gain divided out.
struct Sample {
    const Cell* cell;
    double trust = 1;  ///< near 0 for an outlier
    size_t ring = 0;   ///< it lies between this knot of the profile and the next
    double along = 0;
    size_t sector = 0;
    double value = 0;
    double exposure = 0;
    double residual = 0;
    double weight = 0;
    Row row{};  ///< how the radius, or the logarithm of the gain, changes with each unknown; later, how the model does
};

struct Knot {
    double cells = 0;
    double exposure = 0;
    double level = 0;
    double variance = 0;  ///< of a sample with unit exposure
};

struct Equations {
    Matrix left = Matrix::Zero();  ///< only the lower triangle is kept
    Vector right = Vector::Zero();

    void add(const Sample& sample) {
        double* matrix = left.data();
        double* vector = right.data();
        for (size_t i = 0; i < unknowns; ++i) {
            const double weighted = sample.weight * sample.row[i];
            vector[i] += weighted * sample.residual;
            for (size_t j = i; j < unknowns; ++j) matrix[i * unknowns + j] += weighted * sample.row[j];
        }
    }
    Vector solve() const { return left.ldlt().solve(right); }
    Vector variances() const {
        Vector diagonal;
        for (int i = 0; i < unknowns; ++i) diagonal(i) = Equations{left, Vector::Unit(i)}.solve()(i);
        return diagonal;
    }
};

/// Returns the number of knots that the samples need.
size_t locate(std::vector<Sample>& samples, const Rings& rings, double knot_px, Tilt tilt) {
    size_t last_ring = 0;
    for (Sample& sample : samples) {
        const Rings::Point point = rings.at(*sample.cell);
        const double place = point.radius / knot_px;
        sample.ring = static_cast<size_t>(place);
        sample.along = place - static_cast<double>(sample.ring);
        sample.sector = (point.u > 0 ? 4 : 0) + (point.v > 0 ? 2 : 0) + (std::abs(point.u) > std::abs(point.v) ? 1 : 0);
        sample.value = sample.cell->mean() / point.gain;
        sample.exposure = sample.cell->exposure * point.gain;
        const double lever = tilt == Tilt::free ? point.radius : 0;
        sample.row = {point.by_center.x, point.by_center.y, lever * point.u, lever * point.v};
        std::ranges::copy(point.terms, sample.row.begin() + first_gain);
        last_ring = std::max(last_ring, sample.ring);
    }
    return last_ring + 2;
}

/// The profile and the scatter about it. It also sets each sample's residual.
std::vector<Knot> profile_of(std::vector<Sample>& samples, size_t knot_count) {
    std::vector<Knot> knots(knot_count);
    const auto share_out = [&](double Knot::* sum, const Sample& sample, double amount) {
        knots[sample.ring].*sum += (1 - sample.along) * sample.trust * amount;
        knots[sample.ring + 1].*sum += sample.along * sample.trust * amount;
    };
    for (const Sample& sample : samples) {
        share_out(&Knot::cells, sample, 1);
        share_out(&Knot::exposure, sample, sample.exposure);
        share_out(&Knot::level, sample, sample.exposure * sample.value);
    }
    for (Knot& knot : knots) knot.level = knot.exposure > 0 ? knot.level / knot.exposure : 0;
    for (Sample& sample : samples) {
        sample.residual =
            sample.value - std::lerp(knots[sample.ring].level, knots[sample.ring + 1].level, sample.along);
        share_out(&Knot::variance, sample, sample.exposure * sample.residual * sample.residual);
    }
    for (Knot& knot : knots) {
        if (knot.exposure > 0) knot.variance = std::max({knot.variance / knot.cells, knot.level, 1 / knot.exposure});
    }
    return knots;
}

/// Weighs the samples, and turns their rows into derivatives of the model.
void linearise(std::vector<Sample>& samples, const std::vector<Knot>& knots, double knot_px) {
    for (Sample& sample : samples) {
        const Knot& inner = knots[sample.ring];
        const Knot& outer = knots[sample.ring + 1];
        sample.weight = 0;
        if (std::min(inner.cells, outer.cells) < fewest_cells_in_ring) continue;
        const double precision = 2 * sample.exposure / (inner.variance + outer.variance);
        sample.trust = 1 / (1 + precision * sample.residual * sample.residual / (outlier_sigmas * outlier_sigmas));
        sample.weight = sample.trust * precision;

        // A slope that is only noise would pass for knowledge of the centre.
        const double rise = outer.level - inner.level;
        const double noise = inner.variance / inner.exposure + outer.variance / outer.exposure;
        const double slope = 2 * rise * rise > slope_sigmas * slope_sigmas * noise ? rise / knot_px : 0;
        const double level = sample.value - sample.residual;
        for (size_t i = 0; i < unknowns; ++i) sample.row[i] *= i < first_gain ? slope : level;
    }
}

/// Errors that whole sectors share do not average out. So a band of rings counts for less by as much as its sectors
/// differ beyond their noise.
void discount_lopsided_bands(std::vector<Sample>& samples, size_t ring_count, size_t rings_per_band) {
    struct Sector {
        double weight = 0;
        double residual = 0;
    };
    std::vector<std::array<Sector, sector_count>> bands(ring_count / rings_per_band + 1);
    for (const Sample& sample : samples) {
        Sector& sector = bands[sample.ring / rings_per_band][sample.sector];
        sector.weight += sample.weight;
        sector.residual += sample.weight * sample.residual;
    }
    std::vector<double> discounts;
    for (const auto& band : bands) {
        double chi_squared = 0;
        double freedom = -1;
        for (const auto& [weight, residual] : band) {
            if (weight == 0) continue;
            chi_squared += residual * residual / weight;
            ++freedom;
        }
        discounts.push_back(freedom > 0 ? freedom / std::max(freedom, chi_squared) : 0);
    }
    for (Sample& sample : samples) sample.weight *= discounts[sample.ring / rings_per_band];
}

/// What all samples of a ring have in common is the profile's to explain, and says nothing of the unknowns.
void remove_ring_means(std::vector<Sample>& samples, size_t ring_count) {
    std::vector<Row> sums(ring_count);
    std::vector<double> weights(ring_count);
    for (const Sample& sample : samples) {
        weights[sample.ring] += sample.weight;
        for (size_t i = 0; i < unknowns; ++i) sums[sample.ring][i] += sample.weight * sample.row[i];
    }
    for (Sample& sample : samples) {
        if (sample.weight == 0) continue;
        const double share = 1 / weights[sample.ring];
        for (size_t i = 0; i < unknowns; ++i) sample.row[i] -= share * sums[sample.ring][i];
    }
}

Equations equations_of(const std::vector<Sample>& samples, const Rings& rings) {
    Equations all;
    for (const Sample& sample : samples) all.add(sample);
    // Weak expectations keep the equations solvable: the centre is near, and tilt and gain are small.
    all.left(0, 0) += std::pow(rings.half_size_px(), -2);
    all.left(1, 1) += std::pow(rings.half_size_px(), -2);
    const double pull = std::pow(usual_log_gain, -2);
    all.left.diagonal().tail<unknowns - 2>().array() += pull;
    all.right.tail<Rings::gain_terms>() -= pull * Eigen::Matrix<double, Rings::gain_terms, 1>{rings.log_gain.data()};
    return all;
}

/// The variance of each unknown, from how it moves when one part of the image at a time is left out.
Vector jackknife(const Equations& all, const std::vector<Equations>& parts) {
    const Vector whole = all.solve();
    Vector variance = Vector::Zero();
    for (const Equations& part : parts) {
        variance += (Equations{all.left - part.left, all.right - part.right}.solve() - whole).cwiseAbs2();
    }
    return variance;
}

/// Counting noise is the least of it: a lopsided background shows as sectors, or zones of radius, that disagree.
Vector variances(const std::vector<Sample>& samples, const Equations& all, size_t ring_count) {
    std::vector<double> knowledge(ring_count + 1);  // of the centre, from all the rings inside this one
    for (const Sample& sample : samples) {
        knowledge[sample.ring + 1] += sample.weight * (sample.row[0] * sample.row[0] + sample.row[1] * sample.row[1]);
    }
    for (size_t ring = 0; ring < ring_count; ++ring) knowledge[ring + 1] += knowledge[ring];

    std::vector<Equations> sectors(sector_count);
    std::vector<Equations> zones(zone_count);
    for (const Sample& sample : samples) {
        const double share = knowledge.back() > 0 ? knowledge[sample.ring] / knowledge.back() : 0;
        zones[std::min(static_cast<size_t>(share * zone_count), zone_count - 1)].add(sample);
        sectors[sample.sector].add(sample);
    }
    return all.variances().cwiseMax(jackknife(all, sectors)).cwiseMax(jackknife(all, zones));
}

/// How the unknowns would change if the gain had to be the same on both sides of the beam.
Vector change_if_even(const Equations& all, const Rings& rings) {
    constexpr double stiff = 1e15;
    Equations even = all;
    for (size_t term = Rings::even_terms; term < Rings::gain_terms; ++term) {
        const auto i = static_cast<int>(first_gain + term);
        even.left(i, i) += stiff;
        even.right(i) -= stiff * rings.log_gain.at(term);
    }
    return even.solve() - all.solve();
}

/// On the square roots of the counts, so that a few bright cells do not decide it.
double explained_share(const std::vector<Sample>& samples) {
    double exposure = 0;
    double sum = 0;
    double squares = 0;
    double left = 0;
    for (const Sample& sample : samples) {
        const double gain = sample.exposure / sample.cell->exposure;
        const double seen = std::sqrt(std::max(gain * sample.value, 0.0));
        const double miss = seen - std::sqrt(std::max(gain * (sample.value - sample.residual), 0.0));
        exposure += sample.cell->exposure;
        sum += sample.cell->exposure * seen;
        squares += sample.cell->exposure * seen * seen;
        left += sample.cell->exposure * miss * miss;
    }
    const double total = squares - sum * sum / exposure;
    return total > 1e-10 * squares ? 1 - left / total : 0;
}

double gain_spread(const std::vector<Sample>& samples, const Rings& rings) {
    Rings plain = rings;
    plain.log_gain = {};
    double squares = 0;
    for (const Sample& sample : samples) {
        squares += std::pow(std::log(sample.exposure / sample.cell->exposure / plain.at(*sample.cell).gain), 2);
    }
    return std::sqrt(squares / static_cast<double>(samples.size()));
}

void move(Rings& rings, const Vector& step) {
    rings.center = {rings.center.x + step(0), rings.center.y + step(1)};
    rings.tilt = {rings.tilt[0] + step(2), rings.tilt[1] + step(3)};
    for (size_t i = 0; i < Rings::gain_terms; ++i) rings.log_gain.at(i) += step(static_cast<int>(first_gain + i));
}

}  // namespace

std::optional<RingFit> fit_rings(const Grid& grid, Rings rings, Tilt tilt, double precision_to_beat_px) {
    std::vector<Sample> samples;
    samples.reserve(grid.cells.size());
    for (const Cell& cell : grid.cells) {
        if (cell.exposure > 0) samples.push_back({&cell});
    }
    if (samples.empty()) return std::nullopt;
    const double knot_px = grid.bin / knots_per_cell;
    const auto rings_per_band = static_cast<size_t>(std::ceil(rings.half_size_px() / bands_per_half_size / knot_px));

    Vector last = Vector::Zero();
    double damping = 1;
    for (int round = 1;; ++round) {
        const size_t knot_count = locate(samples, rings, knot_px, tilt);
        linearise(samples, profile_of(samples, knot_count), knot_px);
        discount_lopsided_bands(samples, knot_count, rings_per_band);
        remove_ring_means(samples, knot_count);
        const Equations all = equations_of(samples, rings);
        const Vector step = all.solve();
        const double precision_px = std::sqrt(all.variances().head<2>().sum());
        if (!step.allFinite() || (round > 1 && precision_px > precision_to_beat_px)) return std::nullopt;

        // The profile blurs a sharp ring, so steps can overshoot.
        if (step(0) * last(0) + step(1) * last(1) < 0) damping *= 0.7;
        last = step;
        const double move_px = std::hypot(step(0), step(1));
        const double share = damping * std::min(1.0, 4 * grid.bin / std::max(move_px, 1e-9));
        move(rings, share * step);

        // The first round has no outliers yet. A step of less than one standard deviation is not worth another.
        const bool settled = round > 1 && (step.dot(all.right) < 1 || move_px < 0.003 * grid.bin);
        if (!settled && round < most_rounds) continue;

        // A lopsided gain and a shift look much alike. So whatever the one has changed of the other is in doubt, and
        // where that is no more than chance, the lopsided terms have only added noise.
        const Vector change = change_if_even(all, rings);
        const Vector scatter = variances(samples, all, knot_count);
        const Vector variance = scatter.cwiseMax(change.cwiseAbs2());
        if (change.head<2>().norm() < lopsided_sigmas * std::sqrt(scatter.head<2>().sum())) {
            rings.center = {rings.center.x + change(0), rings.center.y + change(1)};
            rings.tilt = {rings.tilt[0] + change(2), rings.tilt[1] + change(3)};
        }
        const double to_go_px = settled ? move_px : most_rounds * move_px;
        const double tilt_sigmas = std::hypot(rings.tilt[0], rings.tilt[1]) / std::sqrt(variance(2) + variance(3));
        return RingFit{rings,
                       precision_px,
                       std::sqrt(variance(0) + variance(1) + to_go_px * to_go_px),
                       explained_share(samples),
                       gain_spread(samples, rings),
                       tilt_sigmas};
    }
}

}  // namespace beambroker::beam
