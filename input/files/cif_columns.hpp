#pragma once

#include <map>
#include <string>
#include <vector>

namespace beambroker {

/// The values of each tag of a CIF block, by lower-case tag. They are unquoted, and "." and "?" are empty.
using CifColumns = std::map<std::string, std::vector<std::string>>;

/// Throws unless the text is one valid block.
CifColumns read_cif_columns(const std::string& text);

}  // namespace beambroker
