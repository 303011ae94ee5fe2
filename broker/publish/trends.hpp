#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "core/non_copyable.hpp"
#include "core/results.hpp"

/// Results against frame number, in memory that does not grow with the series: when a frame falls beyond the last bin,
/// neighbouring bins are joined. Frames may come in any order.
namespace beambroker::live {

/// Every single-number result.
class Trends : NonCopyable {
public:
    static constexpr size_t most_bins = 1024;
    static constexpr size_t most_lines = 512;

    struct Bin {
        double sum = 0;
        uint32_t count = 0;
        float least = std::numeric_limits<float>::infinity();
        float greatest = -std::numeric_limits<float>::infinity();

        Bin& operator+=(const Bin& other);
    };

    struct Line {
        Column column;
        std::vector<Bin> bins;  ///< without the empty ones at its end
    };

    struct Excerpt {
        uint64_t frames = 0;  ///< one more than the highest id
        uint64_t frames_per_bin = 1;
        std::vector<Line> lines;
    };

    Trends() = default;

    void add(const FrameResult& result);
    std::vector<Column> columns() const;
    /// Names that it does not have are passed over.
    Excerpt of(const std::vector<std::string>& names) const;

private:
    void follow(const LayoutPtr& layout);

    uint64_t frames_ = 0;
    uint64_t frames_per_bin_ = 1;
    std::map<std::string, Line> lines_;
    LayoutPtr layout_;
    std::vector<std::pair<ColumnId, Line*>> lines_of_layout_;
};

/// The radial profiles. A new axis starts it afresh.
class Waterfall {
public:
    static constexpr size_t most_rows = 256;
    static constexpr size_t most_columns = 512;

    void add(const FrameResult& result);

    uint64_t frames() const { return frames_; }
    uint64_t frames_per_row() const { return frames_per_row_; }
    /// Of each column.
    std::vector<double> q_inv_A() const;
    /// [rows, columns]; NaN where no profile had a value.
    std::vector<float> means() const;

private:
    struct Cell {
        double sum = 0;
        uint32_t count = 0;

        Cell& operator+=(const Cell& other);
    };

    bool follow(const LayoutPtr& layout);
    size_t columns() const { return (axis_.size() + bins_per_column_ - 1) / bins_per_column_; }

    LayoutPtr layout_;
    std::optional<ColumnId> profile_;
    std::vector<double> axis_;
    size_t bins_per_column_ = 1;
    uint64_t frames_ = 0;
    uint64_t frames_per_row_ = 1;
    std::vector<Cell> cells_;
};

}  // namespace beambroker::live
