#include "analysis/crystallography/merge/table.hpp"

#include <algorithm>
#include <numeric>

namespace beambroker::merging {
namespace {

TableCrystal crystal_of(const Member& member, size_t first_row) {
    TableCrystal crystal{*member.source, member.to_common, first_row};
    if (auto& exposure = crystal.source.exposure) exposure->lattice = member.to_common(exposure->lattice);
    return crystal;
}

}  // namespace

uint32_t Uniques::number_of(const Indices& indices) {
    const uint32_t number = numbers_.number_of(indices);
    if (number == list_.size()) {
        list_.push_back({indices, inverse_d2_of(indices), static_cast<uint8_t>(group_.epsilon(indices)),
                         group_.is_centric(indices)});
    }
    return number;
}

Table::Table(std::span<const Member> members, Uniques& uniques, double greatest_inverse_d2, const Threads& threads) {
    size_t total = 0;
    for (const Member& member : members) total += member.observations;
    rows.reserve(total);
    for (const Member& member : members) {
        TableCrystal& crystal = crystals.emplace_back(crystal_of(member, rows.size()));
        crystal.blank_frames = member.blank.count();
        member.for_each_observation([&](const Indices& indices, const Measurement& measurement) {
            if (uniques.inverse_d2_of(indices) > greatest_inverse_d2) return;
            Row& row = rows.emplace_back(Row{measurement});
            row.crystal = static_cast<uint32_t>(crystals.size() - 1);
            std::ranges::transform(indices, row.indices.begin(), [](int index) { return static_cast<int16_t>(index); });
        });
        crystal.end_row = rows.size();
        if (crystal.source.is_still() || crystal.end_row == crystal.first_row) continue;
        // A sweep's pieces are cut by the timing of the workers, which no result is to depend on.
        const auto order = [](const Row& row) { return std::pair{row.place, row.indices}; };
        if (member.pieces.size() > 1) std::ranges::sort(rows_of(crystal), {}, order);
        const float last_deg = std::ranges::max(rows_of(crystal), {}, &Row::place).place;
        crystal.frames =
            static_cast<uint32_t>(std::clamp<double>(last_deg / crystal.source.step_deg + 1, 1, max_frames_per_series));
    }

    // The numbers are given in the rows' order, between two steps that all threads share.
    constexpr size_t at_once = 1 << 20;
    std::vector<Indices> reduced(std::min(at_once, rows.size()));
    for (size_t start = 0; start < rows.size(); start += at_once) {
        const std::span<Row> some = std::span{rows}.subspan(start, std::min(at_once, rows.size() - start));
        threads.for_blocks(some.size(), 1 << 14, [&](size_t first, size_t end) {
            for (size_t i = first; i < end; ++i)
                std::tie(reduced[i], some[i].isym) = uniques.group().to_asymmetric_unit(some[i].wide_indices());
        });
        for (size_t i = 0; i < some.size(); ++i) some[i].unique = uniques.number_of(reduced[i]);
        for (Row& row : some) row.minus = row.isym % 2 == 0 && !uniques[row.unique].centric;
    }
    sort_by_reflection(uniques.size());
}

Table::Table(const Table& whole, const std::vector<bool>& chosen) : crystals{whole.crystals} {
    for (TableCrystal& crystal : crystals) {
        const std::span<const Row> all = whole.rows_of(crystal);
        crystal.first_row = rows.size();
        std::ranges::copy_if(all, std::back_inserter(rows), [&](const Row& row) { return chosen[row.unique]; });
        crystal.end_row = rows.size();
    }
    sort_by_reflection(whole.unique_count());
}

void Table::sort_by_reflection(size_t unique_count) {
    const auto list_of = [](const Row& row) { return 2 * size_t{row.unique} + (row.minus ? 1 : 0); };
    starts_.assign(2 * unique_count + 1, 0);
    for (const Row& row : rows) ++starts_[list_of(row)];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    order_.resize(rows.size());
    for (size_t i = rows.size(); i-- > 0;) order_[--starts_[list_of(rows[i])]] = static_cast<uint32_t>(i);
}

}  // namespace beambroker::merging
