#pragma once

#include <optional>
#include <string_view>

namespace beambroker::saxs {

/// In 1/Å, the unit of q that these words name, as in "q (1/nm)" or "A^-1". Throws if they name two.
std::optional<double> q_unit_in(std::string_view words);

}  // namespace beambroker::saxs
