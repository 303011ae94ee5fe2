#pragma once

#include <optional>
#include <string_view>

namespace beambroker::saxs {

/// In 1/Å, the unit of q that these words name, as in "q (1/nm)" or "A^-1". Throws if they name two.
std::optional<double> q_unit_in(std::string_view words);

/// The same for words that are a unit and nothing else, such as "[1/nm]", "/nm" or "inverse metres".
std::optional<double> q_unit_named(std::string_view unit);
/// Of one that those two give.
const char* name_of_q_unit(double unit_inv_A);

/// What turns an intensity in this unit into 1/cm, or 1 if it is not an inverse length.
double intensity_scale(std::string_view unit);

}  // namespace beambroker::saxs
