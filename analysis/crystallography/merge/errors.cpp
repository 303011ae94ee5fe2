#include "analysis/crystallography/merge/errors.hpp"

#include <Eigen/Cholesky>

#include "core/median.hpp"

namespace beambroker::merging {
namespace {

constexpr size_t fewest_to_outvote = 3;

/// Calls `visit` for the sets of a reflection's rows that should be equal.
template <class Visit>
void for_each_set(const Table& table, size_t unique, const Visit& visit) {
    const auto plus = table.equivalents(unique, false);
    const auto minus = table.equivalents(unique, true);
    if (std::min(plus.size(), minus.size()) < fewest_to_outvote) return visit(table.equivalents(unique));
    visit(plus);
    visit(minus);
}

Mean mean_expecting(std::span<Row> rows, double intensity, const ErrorModel& model) {
    Mean mean;
    for (Row& row : rows) {
        row.variance = static_cast<float>(model.variance(row, row.scale * intensity));
        if (!row.rejected) mean.add(row);
    }
    return mean;
}

double squared_deviation(const Row& row, const Mean& mean) {
    const std::optional<Mean> others = mean.without(row);
    if (!others) return 0;
    const double deviation = row.intensity - row.scale * others->value();
    return deviation * deviation / (row.variance + row.scale * row.scale / others->weight);
}

Mean weigh_set(std::span<Row> rows, const ErrorModel& model, std::vector<float>& values) {
    constexpr double limit = 6 * 6;
    constexpr size_t many = 20;
    values.clear();
    for (Row& row : rows) {
        row.rejected = false;
        values.push_back(row.scaled_intensity());
    }
    Mean mean = mean_expecting(rows, rows.size() == 2 ? (values[0] + values[1]) / 2 : median(values), model);
    for (size_t left = rows.size(); left >= fewest_to_outvote;) {
        for (size_t i = 0; i < rows.size(); ++i)
            values[i] = rows[i].rejected ? 0 : static_cast<float>(squared_deviation(rows[i], mean));
        const auto worst = static_cast<size_t>(std::ranges::max_element(values) - values.begin());
        if (!(values[worst] > limit)) break;
        // Among few, one outlier makes all the others look like it.
        const double from = left > many ? std::max(limit, values[worst] / 4.0) : INFINITY;
        for (size_t i = 0; i < rows.size() && left >= fewest_to_outvote; ++i) {
            if (i != worst && !(values[i] > from)) continue;
            mean.add(rows[i], -1);
            rows[i].rejected = true;
            --left;
        }
    }
    return mean_expecting(rows, mean.value(), model);
}

}  // namespace

std::vector<Mean> weigh(Table& table, const ErrorModel& model, const Threads& threads) {
    std::vector<Mean> means(table.unique_count());
    threads.for_blocks(means.size(), 512, [&](size_t first, size_t end) {
        std::vector<Row> rows;
        std::vector<float> values;
        for (size_t unique = first; unique < end; ++unique) {
            for_each_set(table, unique, [&](std::span<const uint32_t> numbers) {
                if (numbers.empty()) return;
                rows.clear();
                for (const uint32_t number : numbers) rows.push_back(table.rows[number]);
                means[unique] = means[unique] + weigh_set(rows, model, values);
                for (size_t i = 0; i < rows.size(); ++i) table.rows[numbers[i]] = rows[i];
            });
        }
    });
    return means;
}

ErrorModel fit_errors(const Table& table, ErrorModel model) {
    constexpr size_t most_rows = 60'000;
    constexpr int most_rounds = 8;
    // Squares are capped, or a few bad observations would widen the errors until they pass. On stills the tails are
    // long by nature. Capped squares of normal deviates have the mean below.
    const double greatest_square = model.stills ? 4 * 4 : 1.5 * 1.5;
    const double tail = std::erfc(std::sqrt(greatest_square / 2));
    const double usual_square = 1 - tail + greatest_square * tail -
                                std::sqrt(2 * greatest_square / std::numbers::pi) * std::exp(-greatest_square / 2);
    std::vector<Row> rows;
    std::vector<size_t> ends;
    for (size_t unique = 0; unique < table.unique_count(); unique += table.rows.size() / most_rows + 1) {
        for_each_set(table, unique, [&](std::span<const uint32_t> numbers) {
            if (numbers.size() < 2) return;
            for (const uint32_t number : numbers) rows.push_back(table.rows[number]);
            ends.push_back(rows.size());
        });
    }
    // Each round asks by how much each term would have to grow for the squared deviations to average 1.
    for (int round = 0; round < most_rounds; ++round) {
        Eigen::Matrix3d normal = Eigen::Matrix3d::Identity();
        Eigen::Vector3d right = Eigen::Vector3d::Ones();
        for (size_t first = 0; const size_t end : ends) {
            const std::span<Row> set = std::span{rows}.subspan(first, end - first);
            first = end;
            Mean before;
            for (const Row& row : set) before.add(row, row.rejected ? 0 : 1);
            const Mean mean = mean_expecting(set, before.value(), model);
            for (const Row& row : set) {
                if (!mean.without(row)) continue;
                const std::array terms = model.terms(row, row.scale * before.value());
                const Eigen::Vector3d shares = Eigen::Vector3d{terms.data()} / row.variance;
                normal += shares * shares.transpose();
                right += shares * std::min(squared_deviation(row, mean), greatest_square) / usual_square;
            }
        }
        const Eigen::Vector3d growth = normal.ldlt().solve(right).cwiseMax(0.2).cwiseMin(5);
        if (!growth.allFinite()) break;
        constexpr std::array least{0.1, 1e-6, 1e-6};
        for (size_t i = 0; i < least.size(); ++i)
            model.factors[i] = std::max(model.factors[i] * growth[static_cast<Eigen::Index>(i)], least[i]);
        if ((growth.array() - 1).abs().maxCoeff() < 0.02) break;
    }
    return model;
}

}  // namespace beambroker::merging
