#include "analysis/crystallography/merge/merge.hpp"
#include "analysis/crystallography/merge/scaling.hpp"
#include "analysis/crystallography/merge/wilson.hpp"

namespace beambroker::merging {
namespace {

/// A piece on one choice of axes, beside what is merged.
struct Placed {
    std::vector<Row> rows;  // whose scales still lack the factor below
    std::optional<double> scale;
    double correlation = -1;
};

class RoughAdder {
public:
    explicit RoughAdder(Merged& merged) : merged_{merged}, wilson_{merged.reflections()} {}

    void add(const Piece& piece) {
        if (piece.source.is_still() != merged_.errors.stills) return;
        double signal = 0;
        for (const Measurement& seen : piece.measurements) signal += seen.intensity / seen.sigma;
        if (signal < 4 * std::sqrt(piece.measurements.size())) return;  // its frames may be blank
        std::vector<TableCrystal>& crystals = merged_.table.crystals;
        const auto known =
            piece.source.is_still()
                ? crystals.end()
                : std::ranges::find(crystals, piece.source.key, [](const TableCrystal& one) { return one.source.key; });
        if (known != crystals.end()) {
            const Placed placed = place(piece, known->to_common, known->course.back().b_A2);
            return add(placed.rows, placed.scale.value_or(known->course.back().scale));
        }
        const Symmetry& symmetry = merged_.symmetry;
        const std::optional<Reindexing> to_reduced = symmetry.common.reindexing_for(piece.source);
        if (!to_reduced) return;
        Placed best;
        Reindexing chosen;
        const std::vector<uint8_t> cosets = symmetry.rotations.cosets(symmetry.laue_group);
        for (size_t turn = 0; turn < cosets.size(); ++turn) {
            if (cosets[turn] != turn) continue;
            const Reindexing change =
                symmetry.setting.from_reduced.after(Reindexing::of(symmetry.rotations.matrix(turn))).after(*to_reduced);
            Placed placed = place(piece, change, 0);
            if (placed.scale && placed.correlation > best.correlation) best = std::move(placed), chosen = change;
        }
        if (!best.scale) return;
        add(best.rows, *best.scale);
        ++merged_.crystals;
        if (!piece.source.is_still())
            crystals.push_back({.source = piece.source, .to_common = chosen, .course = {{*best.scale}}});
    }

private:
    Placed place(const Piece& piece, const Reindexing& change, double b_A2) {
        constexpr double least_common = 20;
        Uniques& uniques = merged_.uniques;
        const std::vector<ReflectionSums>& sums = merged_.sums.at(0);
        Placed placed;
        double count = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0, own = 0, others = 0;
        for (const Measurement& measurement : piece.measurements) {
            Row row{measurement};
            const std::optional<Indices> indices = change(measurement.indices);
            if (!indices || !is_merged(row, piece.source.is_still())) continue;
            const auto [reduced, isym] = uniques.group().to_asymmetric_unit(*indices);
            if (uniques.inverse_d2_of(reduced) > merged_.greatest_inverse_d2) continue;
            row.unique = uniques.number_of(reduced);
            const Unique& unique = uniques[row.unique];
            row.minus = isym % 2 == 0 && !unique.centric;
            const double partiality =
                piece.source.is_still() ? unrefined_partiality(piece.source, row.place, unique.inverse_d2) : 1;
            row.scale = static_cast<float>(partiality * std::exp(-b_A2 * unique.inverse_d2 / 2));
            placed.rows.push_back(row);
            if (row.unique >= sums.size() || sums[row.unique].count() == 0) continue;
            const double mean = sums[row.unique].mean().value();
            const double usual = wilson_.expected(unique);
            const double one = row.scaled_intensity() / usual;
            const double other = mean / usual;
            const double weight = std::min(1.0, std::pow(usual * row.scale / row.sigma, 2) / 10);
            count += weight, x += weight * one, y += weight * other;
            xx += weight * one * one, xy += weight * one * other, yy += weight * other * other;
            own += row.intensity / std::sqrt(usual), others += row.scale * mean / std::sqrt(usual);
        }
        if (count >= least_common && own > 0 && others > 0) placed.scale = own / others;
        placed.correlation = (count * xy - x * y) / std::sqrt((count * xx - x * x) * (count * yy - y * y));
        return placed;
    }

    void add(std::span<const Row> rows, double scale) {
        constexpr double limit = 6;
        for (Row row : rows) {
            row.scale *= static_cast<float>(scale);
            const Mean mean = sums_of(0, row).mean();
            const double expected = mean.weight > 0 ? row.scale * mean.value() : row.intensity;
            row.variance = static_cast<float>(merged_.errors.variance(row, expected));
            const double variance = row.variance + row.scale * row.scale / mean.weight;
            if (sums_of(0, row).count() > 1 && std::abs(row.intensity - expected) > limit * std::sqrt(variance))
                continue;
            add(sums_of(0, row), row);
            if (row.label != 0) add(sums_of(row.label, row), row);
            ++merged_.roughly_scaled;
        }
    }

    /// The earlier observations are not at hand, so the deviations grow by what this one lets us expect.
    void add(ReflectionSums& sums, const Row& row) const {
        if (const double before = sums.count(); before > 0)
            sums.deviations += std::abs(row.scaled_intensity() - sums.mean().value()) *
                               (before > 1 ? std::sqrt(before / (before + 1)) : 1);
        sums.add(row, merged_.uniques[row.unique].indices);
    }

    ReflectionSums& sums_of(uint8_t label, const Row& row) {
        std::vector<ReflectionSums>& list = merged_.sums[label];
        if (row.unique >= list.size()) list.resize(merged_.uniques.size());
        return list[row.unique];
    }

    Merged& merged_;
    WilsonCurve wilson_;
};

}  // namespace

void add_roughly(Merged& merged, std::span<const PiecePtr> pieces, const std::function<bool()>& given_up) {
    RoughAdder adder{merged};
    for (size_t i = 0; i < pieces.size() && !given_up(); ++i) adder.add(*pieces[i]);
}

}  // namespace beambroker::merging
