#include <Eigen/Cholesky>

#include "analysis/crystallography/merge/scaling.hpp"
#include "core/median.hpp"

namespace beambroker::merging {
namespace {

/// A reflection's counts are spread over its width, so its height falls as that grows. It is 1 at this width.
constexpr double usual_width_inv_A = 3e-4;

/// One still's parameters, and the scales that follow from them.
class StillModel {
public:
    // The first two are all that a crystal without an exposure has.
    enum Parameter { log_scale, b_A2, tilt_x, tilt_y, stretch, shear_along, shear_across, size, spread, count };
    using Vector = Eigen::Matrix<double, count, 1>;

    StillModel(const Source& source, double scale, double usual_inverse_d)
        : source_{source}, usual_inverse_d_{usual_inverse_d} {
        values[log_scale] = std::log(scale);
        if (!source.exposure) return;
        reciprocal_ = source.exposure->lattice.reciprocal();
        width_inv_A_ = source.exposure->mosaic.sigma_inv_A(usual_inverse_d);
    }

    /// Sets the row's scale and place, and gives the derivatives of the scale's logarithm.
    Vector apply(Row& row, double inverse_d2) const {
        constexpr double furthest = 5 * 5;
        Vector slopes = Vector::Zero();
        slopes[log_scale] = 1;
        slopes[b_A2] = -inverse_d2 / 2;
        double height = 1;
        if (source_.exposure) {
            const double wavelength = source_.wavelength_A;
            const Vec3 point = reciprocal_.at({1.0 * row.indices[0], 1.0 * row.indices[1], 1.0 * row.indices[2]});
            const double inverse_d = std::sqrt(inverse_d2);
            const double given = source_.exposure->mosaic.sigma_inv_A(inverse_d);
            const double lever = inverse_d / usual_inverse_d_;
            const double width = std::max(given + width_inv_A_ * (values[size] + values[spread] * lever), 0.2 * given);
            slopes.segment<5>(tilt_x) << point.x, point.y, wavelength * inverse_d2 / 2,
                wavelength * (point.x * point.x - point.y * point.y), 2 * wavelength * point.x * point.y;
            const double distance = length(point + Vec3{0, 0, 1 / wavelength}) - 1 / wavelength +
                                    slopes.segment<5>(tilt_x).dot(values.segment<5>(tilt_x));
            row.place = static_cast<float>(std::min(distance * distance / (width * width), furthest));
            slopes.segment<5>(tilt_x) *= -distance / (width * width);
            slopes[size] = (row.place - 1) * width_inv_A_ / width;
            slopes[spread] = slopes[size] * lever;
            height = usual_width_inv_A / width;
        }
        const double exponent = values[log_scale] + values[b_A2] * slopes[b_A2] - row.place / 2;
        row.scale = static_cast<float>(height) * std::exp(static_cast<float>(std::clamp(exponent, -25.0, 25.0)));
        return slopes;
    }

    /// One step of Gauss and Newton towards the other crystals' means, for the first `free` parameters.
    void refine(std::span<const Row> rows, const Uniques& uniques, std::span<const Mean> means,
                const ErrorModel& errors, int free) {
        const double tilt_rad = std::max(0.3 * width_inv_A_ / usual_inverse_d_, 1e-9);
        const double b_range_A2 = 2 / (usual_inverse_d_ * usual_inverse_d_);
        const Vector ranges{{3, b_range_A2, tilt_rad, tilt_rad, 1e-3, 5e-4, 5e-4, 0.3, 0.3}};
        const Vector stiffness = ranges.cwiseAbs2().cwiseInverse();
        Eigen::Matrix<double, count, count> normal = stiffness.asDiagonal();
        Vector right = -stiffness.cwiseProduct(values);
        right[log_scale] = 0;
        for (Row row : rows) {
            const std::optional<Mean> others = means[row.unique].without(row);
            if (!others || !(others->value() > 0)) continue;
            const Vector of_scale = apply(row, uniques[row.unique].inverse_d2);
            const double expected = row.scale * others->value();
            const double variance = errors.variance(row, expected) + row.scale * row.scale / others->weight;
            const double residual = row.intensity - expected;
            const double weight = 1 / (variance + residual * residual / 16);
            const Vector weighted = (weight * expected * expected) * of_scale;
            normal.noalias() += weighted * of_scale.transpose();
            right += (weight * expected * residual) * of_scale;
        }
        for (int held = free; held < count; ++held) normal(held, held) *= 1e12;
        const Vector step = normal.llt().solve(right);
        if (!step.allFinite()) return;
        values += step / std::max({1.0, std::abs(step[log_scale]), step.cwiseQuotient(ranges).cwiseAbs().maxCoeff()});
    }

    Vector values = Vector::Zero();

private:
    const Source& source_;
    double usual_inverse_d_;
    Lattice reciprocal_;
    double width_inv_A_ = 0;  // at the usual resolution
};

/// Where the signal is, on average.
double usual_inverse_d_of(const Table& table, const Uniques& uniques) {
    Mean mean;
    for (size_t i = 0; i < table.rows.size(); i += table.rows.size() / 10'000 + 1) {
        const Row& row = table.rows[i];
        mean.add(std::sqrt(uniques[row.unique].inverse_d2), row.intensity > 3 * row.sigma ? 1 : 1e-3);
    }
    return mean.value();
}

void center(std::vector<StillModel>& models, StillModel::Parameter parameter) {
    std::vector<double> values;
    values.reserve(models.size());
    for (const StillModel& model : models) values.push_back(model.values[parameter]);
    const double middle = median(values);
    for (StillModel& model : models) model.values[parameter] -= middle;
}

}  // namespace

double unrefined_partiality(const Source& source, double place, double inverse_d2) {
    const double width =
        source.exposure ? source.exposure->mosaic.sigma_inv_A(std::sqrt(inverse_d2)) : usual_width_inv_A;
    return usual_width_inv_A / width * std::exp(-std::min(place, 25.0) / 2);
}

ErrorModel scale_stills(Table& table, const Uniques& uniques, const Threads& threads) {
    constexpr int rounds = 7;
    constexpr int rounds_of_scale_alone = 2;
    std::vector<StillModel> models;
    const auto for_each_crystal = [&](const auto& work) {
        threads.for_blocks(table.crystals.size(), 16, [&](size_t first, size_t end) {
            for (size_t i = first; i < end; ++i) work(i, table.rows_of(table.crystals[i]));
        });
    };
    for_each_crystal([&](size_t i, std::span<Row> rows) {
        for (Row& row : rows)
            row.scale = static_cast<float>(
                unrefined_partiality(table.crystals[i].source, row.place, uniques[row.unique].inverse_d2));
    });
    const double usual_inverse_d = usual_inverse_d_of(table, uniques);
    models.reserve(table.crystals.size());
    for (size_t i = 0; const double scale : rough_scales(table, uniques))
        models.emplace_back(table.crystals[i++].source, scale, usual_inverse_d);

    ErrorModel errors = ErrorModel::first_guess(true);
    for (int round = 0;; ++round) {
        center(models, StillModel::log_scale);
        center(models, StillModel::b_A2);
        for_each_crystal([&](size_t i, std::span<Row> rows) {
            for (Row& row : rows) models[i].apply(row, uniques[row.unique].inverse_d2);
        });
        const std::vector<Mean> means = weigh(table, errors, threads);
        if (round % 2 == 1) errors = fit_errors(table, errors);
        if (round == rounds) break;
        for_each_crystal([&](size_t i, std::span<Row> rows) {
            const bool all = round >= rounds_of_scale_alone && table.crystals[i].source.exposure;
            models[i].refine(rows, uniques, means, errors, all ? StillModel::count : StillModel::tilt_x);
        });
    }
    for (size_t i = 0; i < models.size(); ++i)
        table.crystals[i].course = {
            {std::exp(models[i].values[StillModel::log_scale]), models[i].values[StillModel::b_A2]}};
    return errors;
}

}  // namespace beambroker::merging
