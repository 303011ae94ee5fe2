#include "analysis/crystallography/merge/scaling.hpp"

namespace beambroker::merging {

std::vector<double> rough_scales(const Table& table, const Uniques& uniques) {
    constexpr size_t most_used = 5000;  // of each crystal's rows
    const auto shell_of = [&](const Row& row) {
        return static_cast<size_t>(std::min(100 * std::sqrt(uniques[row.unique].inverse_d2), 399.0F));
    };
    const auto for_some = [&](const TableCrystal& crystal, const auto& visit) {
        const std::span<const Row> rows = table.rows_of(crystal);
        for (size_t i = 0; i < rows.size(); i += rows.size() / most_used + 1) visit(rows[i]);
    };
    std::vector<Mean> shells(400);
    for (const TableCrystal& crystal : table.crystals)
        for_some(crystal, [&](const Row& row) { shells[shell_of(row)].add(row.intensity / row.scale, row.scale); });
    std::vector<double> scales;
    for (const TableCrystal& crystal : table.crystals) {
        double own = 0, usual = 0, variance = 0;
        for_some(crystal, [&](const Row& row) {
            own += row.intensity;
            variance += row.sigma * row.sigma;
            usual += row.scale * shells[shell_of(row)].value();
        });
        scales.push_back(usual > 0 ? std::max(own, std::sqrt(variance)) / usual : 1);
    }
    return scales;
}

}  // namespace beambroker::merging
