#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// Results describe themselves: stages declare columns, and writer, publisher and status carry any column.
namespace beambroker {

enum class ValueType { int32, int64, float32 };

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
    int64_t absent = -1;  ///< what an integer column holds for a frame without this result; floats hold NaN
};

/// Values that hold for a whole series, such as the axis of a profile.
struct Constant {
    std::string name;
    std::string path;
    std::string unit;
    std::vector<double> values;
};

using ColumnId = size_t;

/// Columns under this path are times in seconds, one per stage.
constexpr std::string_view profiling_group = "/entry/profiling/";

struct ResultLayout {
    std::vector<Column> columns;
    std::vector<Constant> constants;

    ColumnId add(Column column);
    /// Throws if no column has that name.
    ColumnId find(std::string_view name) const;
};

using LayoutPtr = std::shared_ptr<const ResultLayout>;

/// A scalar is an int64_t or a float; other shapes are vectors of the column's type. Empty means absent.
using Value =
    std::variant<std::monostate, int64_t, float, std::vector<int32_t>, std::vector<int64_t>, std::vector<float>>;

/// Why a frame has results, or has none. The numbers are stored in files.
enum class Outcome : int8_t {
    analysed = 0,
    skipped = 1,  ///< the analysis was behind, or the program was stopping
    missing = 2,  ///< the frame never came
    corrupt = 3,  ///< its pixels could not be decoded, or did not fit the series
    failed = 4,   ///< the analysis itself failed
};

const char* name_of(Outcome outcome);

struct FrameResult {
    uint64_t frame_id = 0;
    Outcome outcome = Outcome::analysed;
    std::string error;
    std::vector<Value> values;  ///< by ColumnId; empty unless the frame was analysed

    size_t footprint() const;
};

using ResultPtr = std::shared_ptr<const FrameResult>;

}  // namespace beambroker
