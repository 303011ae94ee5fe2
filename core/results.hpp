#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/crystal.hpp"

/// Results describe themselves: stages declare columns, and writer, publisher and status carry any column.
namespace beambroker {

enum class ValueType { int32, int64, float32, float64 };

enum class Shape {
    scalar,
    fixed,   ///< `length` values for every frame
    ragged,  ///< any number of values; the file pads rows to the longest
};

struct Column {
    std::string name;  ///< its key on the live sockets
    std::string path;  ///< its dataset in the files, under /entry/GROUP/
    ValueType type = ValueType::float32;
    std::string unit;
    std::string description;
    Shape shape = Shape::scalar;
    size_t length = 1;
    size_t planes = 1;    ///< above 1, a fixed column is [planes, length / planes] for every frame
    int64_t absent = -1;  ///< what an integer column holds for a frame without this result; floats hold NaN
    bool live = true;     ///< whole images are too large for the live sockets
    bool stored = true;   ///< otherwise only the series' analyses get it
};

/// Values that hold for all frames of a layout, such as the axis of a profile.
struct Constant {
    std::string name;
    std::string path;
    std::string unit;
    std::vector<double> values;

    bool operator==(const Constant&) const = default;
};

/// A result of a whole series, which is written once, at its end.
struct SeriesResult {
    std::string path;  ///< its dataset in the files, under /entry/GROUP/
    std::string unit;
    std::vector<size_t> shape;
    std::variant<std::vector<double>, std::vector<uint8_t>, std::string, std::vector<float>, std::vector<int32_t>>
        values;
    std::string description;
    bool stored = true;  ///< otherwise it is only for the exports

    static SeriesResult number(std::string path, double value, std::string unit = {}, std::string description = {}) {
        return {std::move(path), std::move(unit), {}, std::vector{value}, std::move(description)};
    }
    static SeriesResult list(std::string path, std::vector<double> values, std::string unit = {}) {
        return {std::move(path), std::move(unit), {values.size()}, std::move(values)};
    }
    static SeriesResult text(std::string path, std::string value) {
        return {std::move(path), "", {}, std::move(value)};
    }
    SeriesResult only_exported() && {
        stored = false;
        return std::move(*this);
    }

    bool is_number() const { return shape.empty() && std::holds_alternative<std::vector<double>>(values); }
    const std::vector<double>& numbers() const { return std::get<std::vector<double>>(values); }
};

using ColumnId = size_t;

/// Columns under this path are times in seconds, one per stage.
constexpr std::string_view profiling_group = "/entry/profiling/";

/// What the results of one snapshot of the settings hold. A series has a new layout after each change.
struct ResultLayout {
    int64_t settings_version = 1;  ///< below 0 for columns that a series adds to its frames' results
    std::string settings_json;
    std::vector<Column> columns;
    std::vector<Constant> constants;

    ColumnId add(Column column);
    std::optional<ColumnId> find_if_any(std::string_view name) const;
    /// Throws if no column has that name.
    ColumnId find(std::string_view name) const;
};

using LayoutPtr = std::shared_ptr<const ResultLayout>;

/// A scalar is an int64_t, a float or a double; other shapes are vectors of the column's type. Empty means absent.
using Value = std::variant<std::monostate, int64_t, float, double, std::vector<int32_t>, std::vector<int64_t>,
                           std::vector<float>, std::vector<double>>;

/// Why a frame has results, or has none. The numbers are stored in files.
enum class Outcome : int8_t {
    analysed = 0,
    skipped = 1,  ///< the analysis had no time for it, or the program was stopping
    missing = 2,  ///< the frame never came
    corrupt = 3,  ///< its pixels could not be decoded, or did not fit the series
    failed = 4,   ///< the analysis itself failed
};

const char* name_of(Outcome outcome);

struct FrameResult {
    uint64_t frame_id = 0;
    Outcome outcome = Outcome::analysed;
    std::string error;
    LayoutPtr layout;           ///< null unless the frame was analysed
    std::vector<Value> values;  ///< by ColumnId
    /// Columns that a second analysis of the frame is to replace. They count in no trend.
    std::vector<ColumnId> provisional;
    std::vector<Crystal> crystals;
    /// Those that were integrated. In a rotation series they are only this frame's parts, which the series adds up.
    std::vector<Reflection> reflections;

    /// Null if the frame has no such value.
    template <class T>
    const T* find(std::string_view column) const {
        const std::optional<ColumnId> id = layout ? layout->find_if_any(column) : std::nullopt;
        return id ? std::get_if<T>(&values[*id]) : nullptr;
    }

    size_t footprint() const;
};

using ResultPtr = std::shared_ptr<const FrameResult>;

}  // namespace beambroker
