#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "input/curves/number_table.hpp"

namespace beambroker::saxs {

enum class Quantity {
    q,
    qx,
    qy,
    intensity,
    error,
    variance,
    resolution,
    unused,      ///< known, and none of those: a model, a remark
    other_axis,  ///< an angle, a radius, or a function of q
    unknown,
};

/// What a column says of itself, as in "I(q) [1/cm]".
struct ColumnTitle {
    std::string text;
    Quantity quantity = Quantity::unknown;
    std::string unit;  ///< as it is written

    static ColumnTitle parse(std::string_view text);
};

/// The titles above a table, from its first column on; the last columns may have none. Empty if the table has no
/// titles. Throws if it has some that cannot be matched to its columns.
std::vector<ColumnTitle> titles_of(const NumberTable& table);

}  // namespace beambroker::saxs
