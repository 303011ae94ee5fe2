#include <map>

#include "app/crystallography/unmerged.hpp"
#include "core/error.hpp"
#include "core/median.hpp"
#include "input/files/mtz_columns.hpp"

namespace beambroker::merging {
namespace {

/// For a file that has no angles. It only sets how closely the scales follow the batches.
constexpr double assumed_step_deg = 0.2;
/// The I/σ at which a profile-fitted intensity and a sum count equally.
constexpr double signal_at_crossover = 10;

/// Reads the rows of one file.
class ObservationReader {
public:
    explicit ObservationReader(const MtzColumns& mtz)
        : mtz_{mtz}, summed_{pair("I", "SIGI")}, fitted_{pair("IPR", "SIGIPR")} {
        if (!batch_ || !isym_)
            fail("it has no {} column, so its intensities are merged already; give the unmerged file",
                 batch_ ? "M/ISYM" : "BATCH");
        if (!summed_ && !fitted_) fail("it has neither the columns I and SIGI, nor IPR and SIGIPR");
        if (mtz.find("H") != 0U || mtz.find("K") != 1U || mtz.find("L") != 2U)
            fail("its first columns are not H, K and L");
    }

    int batch(size_t row) const { return whole(row, *batch_, 1e9); }
    /// NaN if the file has none for its rows.
    double angle_deg(size_t row) const { return angle_ ? mtz_.at(row, *angle_) : NAN; }

    std::optional<Measurement> measurement(size_t row, double place) const {
        if (flag_ && mtz_.at(row, *flag_) > 0) return std::nullopt;
        const int isym = whole(row, *isym_, 1e6);
        if (isym >= 256) fail("row {} is a part of a reflection; have the parts added up first", row + 1);
        const auto indices =
            mtz_.original({whole(row, 0, 1e4), whole(row, 1, 1e4), whole(row, 2, 1e4)}, std::max(isym, 1));
        if (!indices) fail("row {} has M/ISYM {}, which {} does not have", row + 1, isym, mtz_.space_group);
        const auto [intensity, sigma] = best_intensity(row);
        if (!(sigma > 0)) return std::nullopt;
        const double fraction = fraction_ ? mtz_.at(row, *fraction_) : 1;
        return measurement_of(*indices, intensity,
                              sigma * sigma + (fraction > 0 ? variance_of_partial(intensity, fraction) : 0), place);
    }

private:
    using Pair = std::optional<std::pair<size_t, size_t>>;

    Pair pair(const char* value, const char* sigma) const {
        return mtz_.find(value) && mtz_.find(sigma) ? Pair{{*mtz_.find(value), *mtz_.find(sigma)}} : std::nullopt;
    }

    int whole(size_t row, size_t column, double greatest) const {
        const float value = mtz_.at(row, column);
        if (!(std::abs(value) <= greatest))
            fail("row {} has {} in column {}, where a whole number belongs", row + 1, value, column + 1);
        return static_cast<int>(std::lrint(value));
    }

    std::optional<std::pair<double, double>> values_in(size_t row, const Pair& columns) const {
        if (!columns || !std::isfinite(mtz_.at(row, columns->first)) || !(mtz_.at(row, columns->second) > 0))
            return std::nullopt;
        return std::pair{mtz_.at(row, columns->first), mtz_.at(row, columns->second)};
    }

    /// Profiles often miss a part of every reflection, and a mixture would then make the weak ones too weak.
    double sums_over_fits() const {
        constexpr size_t least_rows = 30;
        std::vector<double> ratios;
        for (size_t row = 0; row < mtz_.rows(); row += mtz_.rows() / 50'000 + 1) {
            const auto summed = values_in(row, summed_);
            const auto fitted = values_in(row, fitted_);
            const double signal = summed && fitted ? fitted->first / fitted->second : 0;
            if (signal > signal_at_crossover / 2 && signal < 2 * signal_at_crossover)
                ratios.push_back(summed->first / fitted->first);
        }
        return ratios.size() >= least_rows ? median(ratios) : 1;
    }

    /// A fitted profile is better for a weak reflection, and a sum for a strong one, whose shape it need not know.
    std::pair<double, double> best_intensity(size_t row) const {
        const auto summed = values_in(row, summed_);
        auto fitted = values_in(row, fitted_);
        if (!fitted) return summed.value_or(std::pair{0.0, 0.0});
        fitted = {fitted->first * fitted_factor_, fitted->second * fitted_factor_};
        if (!summed) return *fitted;
        const double squared = std::pow(std::max(fitted->first / fitted->second, 0.0) / signal_at_crossover, 2);
        const double share = 1 / (1 + squared * squared);
        return {std::lerp(summed->first, fitted->first, share), std::lerp(summed->second, fitted->second, share)};
    }

    const MtzColumns& mtz_;
    Pair summed_, fitted_;
    double fitted_factor_ = sums_over_fits();
    std::optional<size_t> batch_ = mtz_.find("BATCH"), isym_ = mtz_.find("M/ISYM"), angle_ = mtz_.find("ROT"),
                          flag_ = mtz_.find("FLAG"), fraction_ = mtz_.find("FRACTIONCALC");
};

struct BatchUse {
    size_t rows = 0;
    double angle_deg = NAN;  // of its middle
    size_t piece = 0;
    double place_deg = 0;  // of that, from the start of its sweep
};
using Batches = std::map<int, BatchUse>;

Batches batches_in(const MtzColumns& mtz, const ObservationReader& reader) {
    Batches batches;
    auto current = batches.end();
    for (size_t row = 0; row < mtz.rows(); ++row) {
        const int number = reader.batch(row);
        if (current == batches.end() || current->first != number) current = batches.try_emplace(number).first;
        BatchUse& batch = current->second;
        const double angle_deg = reader.angle_deg(row);
        batch.angle_deg = ++batch.rows == 1 ? angle_deg
                                            : batch.angle_deg + std::remainder(angle_deg - batch.angle_deg, 360) /
                                                                    static_cast<double>(batch.rows);
    }
    for (auto& [number, batch] : batches) {
        const auto header = mtz.batches.find(number);
        if (header == mtz.batches.end()) continue;
        const auto [start_deg, end_deg, cell] = header->second;
        if (start_deg != end_deg || !std::isfinite(batch.angle_deg)) batch.angle_deg = (start_deg + end_deg) / 2;
    }
    return batches;
}

/// The usual turn from one batch to the next, which is 0 for stills.
double usual_step_deg(const MtzColumns& mtz, const Batches& batches) {
    std::vector<double> steps;
    for (const auto& [number, header] : mtz.batches) {
        if (std::abs(header.end_deg - header.start_deg) < 360) steps.push_back(header.end_deg - header.start_deg);
    }
    if (const double width_deg = steps.empty() ? 0 : median(steps); width_deg != 0) return width_deg;
    steps.clear();
    for (auto before = batches.begin(), next = std::next(before); next != batches.end(); before = next++) {
        const double step = std::remainder(next->second.angle_deg - before->second.angle_deg, 360) /
                            (1.0 * next->first - before->first);
        if (std::isfinite(step)) steps.push_back(step);
    }
    if (!steps.empty()) return median(steps);
    return mtz.batches.empty() ? assumed_step_deg : 0;
}

/// Whether the batch headers' cells can be used. A program that changes the axes may leave them as they were.
bool tell_crystals_apart(std::span<const UnitCell> cells, const UnitCell& of_file) {
    const auto is_near = [&](const UnitCell& cell) {
        for (size_t i = 0; i < 3; ++i) {
            if (std::abs(cell.lengths_A[i] / of_file.lengths_A[i] - 1) > 0.06 ||
                std::abs(cell.angles_deg[i] - of_file.angles_deg[i]) > 3)
                return false;
        }
        return true;
    };
    return cells.size() > 1 &&
           std::ranges::none_of(cells, [](const UnitCell& cell) { return cell.defect().has_value(); }) &&
           std::ranges::any_of(cells, is_near);
}

/// Numbers the sweeps or stills, and gives a piece for each. A sweep ends where the angles jump, or without any, the
/// numbers.
std::vector<Piece> divide(const MtzColumns& mtz, Batches& batches, double step_deg, uint32_t& series) {
    constexpr double greatest_jump_deg = 5;
    constexpr double greatest_gap = 50;
    std::vector<Piece> pieces;
    std::vector<size_t> sizes;
    std::vector<UnitCell> cells;
    const Batches::value_type* before = nullptr;
    for (auto& entry : batches) {
        auto& [number, batch] = entry;
        const double gap = before != nullptr ? 1.0 * number - before->first : INFINITY;
        const double jump_deg = before != nullptr ? batch.angle_deg - before->second.angle_deg - gap * step_deg : NAN;
        const double turn_deg = std::isnan(jump_deg) ? 0 : std::copysign(1.0, step_deg) * jump_deg;
        const bool jumps = std::isnan(jump_deg)
                               ? gap > greatest_gap
                               : std::abs(turn_deg) > std::max(greatest_jump_deg, 2 * std::abs(step_deg));
        if (before == nullptr || step_deg == 0 || jumps) {
            const Source::Key key =
                step_deg == 0 ? Source::Key{series, static_cast<uint32_t>(pieces.size())} : Source::Key{series++};
            pieces.push_back({{key, *UnitCell::of(mtz.cell), mtz.centering, mtz.wavelength_A, std::abs(step_deg)}});
            sizes.push_back(0);
            cells.push_back(mtz.batches.contains(number) ? *UnitCell::of(mtz.batches.at(number).cell) : UnitCell{});
            batch.place_deg = std::abs(step_deg) / 2;
        } else {
            batch.place_deg = before->second.place_deg + gap * std::abs(step_deg) + turn_deg;
        }
        batch.piece = pieces.size() - 1;
        sizes.back() += batch.rows;
        before = &entry;
    }
    if (step_deg == 0) ++series;
    if (tell_crystals_apart(cells, *UnitCell::of(mtz.cell))) {
        for (size_t i = 0; i < pieces.size(); ++i) pieces[i].source.cell = cells[i];
    }
    for (size_t i = 0; i < pieces.size(); ++i) pieces[i].measurements.reserve(sizes[i]);
    return pieces;
}

}  // namespace

void read_unmerged_mtz(Bytes bytes, Unmerged& into) {
    constexpr double least_step_deg = 1e-4;
    const MtzColumns mtz{std::move(bytes)};
    const ObservationReader reader{mtz};
    if (const auto defect = UnitCell::of(mtz.cell)->defect()) fail("its cell is impossible: {}", *defect);
    if (mtz.rows() == 0) fail("it has no rows");
    Batches batches = batches_in(mtz, reader);
    double step_deg = usual_step_deg(mtz, batches);
    if (std::abs(step_deg) < least_step_deg) step_deg = 0;
    std::vector<Piece> pieces = divide(mtz, batches, step_deg, into.series);
    auto current = batches.end();
    for (size_t row = 0; row < mtz.rows(); ++row) {
        if (const int number = reader.batch(row); current == batches.end() || current->first != number)
            current = batches.find(number);
        const BatchUse& batch = current->second;
        const double off_deg = std::remainder(reader.angle_deg(row) - batch.angle_deg, 360);
        const double place =
            batch.place_deg + (std::abs(off_deg) < std::abs(step_deg) ? off_deg * std::copysign(1.0, step_deg) : 0);
        if (const auto measurement = reader.measurement(row, std::max(place, 0.0)))
            pieces[batch.piece].measurements.push_back(*measurement);
    }
    if (std::ranges::all_of(pieces, [](const Piece& piece) { return piece.measurements.empty(); }))
        fail("none of its rows has an intensity with a positive sigma");
    for (Piece& piece : pieces) into.pieces.push_back(std::make_shared<const Piece>(std::move(piece)));
    if (into.space_group.empty()) into.space_group = mtz.space_group;
}

}  // namespace beambroker::merging
