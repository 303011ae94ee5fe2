#include "broker/publish/trends.hpp"

#include <algorithm>
#include <cmath>

namespace beambroker::live {
namespace {

template <class Cell>
void join_pairs_of_rows(std::vector<Cell>& cells, size_t row_length) {
    std::vector<Cell> joined((cells.size() / row_length + 1) / 2 * row_length);
    for (size_t i = 0; i < cells.size(); ++i) joined[i / row_length / 2 * row_length + i % row_length] += cells[i];
    cells = std::move(joined);
}

double number_in(const Value& value, const Column& column) {
    if (const auto* whole = std::get_if<int64_t>(&value); whole != nullptr && *whole != column.absent) {
        return static_cast<double>(*whole);
    }
    if (const auto* real = std::get_if<float>(&value)) return *real;
    if (const auto* real = std::get_if<double>(&value)) return *real;
    return NAN;
}

}  // namespace

Trends::Bin& Trends::Bin::operator+=(const Bin& other) {
    sum += other.sum;
    count += other.count;
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
    return *this;
}

void Trends::follow(const LayoutPtr& layout) {
    layout_ = layout;
    lines_of_layout_.clear();
    for (ColumnId id = 0; id < layout->columns.size(); ++id) {
        const Column& column = layout->columns[id];
        if (column.shape != Shape::scalar || !column.live) continue;
        if (lines_.size() >= most_lines && !lines_.contains(column.name)) continue;
        lines_of_layout_.emplace_back(id, &lines_.try_emplace(column.name, Line{column}).first->second);
    }
}

void Trends::add(const FrameResult& result) {
    frames_ = std::max(frames_, result.frame_id + 1);
    for (; result.frame_id / frames_per_bin_ >= most_bins; frames_per_bin_ *= 2) {
        for (auto& [name, line] : lines_) join_pairs_of_rows(line.bins, 1);
    }
    if (!result.layout) return;
    if (result.layout != layout_) follow(result.layout);
    const size_t bin = result.frame_id / frames_per_bin_;
    for (const auto& [id, line] : lines_of_layout_) {
        const double number = number_in(result.values[id], line->column);
        if (!std::isfinite(number)) continue;
        if (line->bins.size() <= bin) line->bins.resize(bin + 1);
        if (std::ranges::count(result.provisional, id) > 0) continue;
        line->bins[bin] += {number, 1, static_cast<float>(number), static_cast<float>(number)};
    }
}

std::vector<Column> Trends::columns() const {
    std::vector<Column> all;
    for (const auto& [name, line] : lines_) {
        if (!line.bins.empty()) all.push_back(line.column);
    }
    return all;
}

Trends::Excerpt Trends::of(const std::vector<std::string>& names) const {
    Excerpt excerpt{frames_, frames_per_bin_};
    for (const auto& [name, line] : lines_) {
        if (std::ranges::count(names, name) > 0) excerpt.lines.push_back(line);
    }
    return excerpt;
}

Waterfall::Cell& Waterfall::Cell::operator+=(const Cell& other) {
    sum += other.sum;
    count += other.count;
    return *this;
}

/// False for a straggler on an earlier axis.
bool Waterfall::follow(const LayoutPtr& layout) {
    const auto axis = std::ranges::find(layout->constants, "az_int_bin_to_q", &Constant::name);
    if (axis == layout->constants.end() || axis->values.empty()) return false;
    if (axis->values != axis_) {
        if (layout_ && layout->settings_version < layout_->settings_version) return false;
        *this = {};
        axis_ = axis->values;
        bins_per_column_ = (axis_.size() + most_columns - 1) / most_columns;
    }
    layout_ = layout;
    profile_ = layout->find_if_any("az_int_profile");
    return true;
}

void Waterfall::add(const FrameResult& result) {
    if (!result.layout || (result.layout != layout_ && !follow(result.layout)) || !profile_) return;
    const auto* profile = std::get_if<std::vector<float>>(&result.values[*profile_]);
    if (profile == nullptr || profile->size() != axis_.size()) return;

    frames_ = std::max(frames_, result.frame_id + 1);
    for (; result.frame_id / frames_per_row_ >= most_rows; frames_per_row_ *= 2) join_pairs_of_rows(cells_, columns());
    const size_t first = result.frame_id / frames_per_row_ * columns();
    cells_.resize(std::max(cells_.size(), first + columns()));
    Cell* cell = &cells_[first];
    for (size_t from = 0; from < profile->size(); from += bins_per_column_, ++cell) {
        for (size_t bin = from; bin < std::min(from + bins_per_column_, profile->size()); ++bin) {
            if (std::isfinite((*profile)[bin])) *cell += {(*profile)[bin], 1};
        }
    }
}

std::vector<double> Waterfall::q_inv_A() const {
    std::vector<double> centers;
    for (size_t from = 0; from < axis_.size(); from += bins_per_column_) {
        centers.push_back((axis_[from] + axis_[std::min(from + bins_per_column_, axis_.size()) - 1]) / 2);
    }
    return centers;
}

std::vector<float> Waterfall::means() const {
    std::vector<float> values(cells_.size());
    std::ranges::transform(cells_, values.begin(), [](const Cell& cell) {
        return cell.count > 0 ? static_cast<float>(cell.sum / cell.count) : NAN;
    });
    return values;
}

}  // namespace beambroker::live
