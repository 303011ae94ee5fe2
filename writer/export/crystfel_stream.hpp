#pragma once

#include <string>

#include "core/file.hpp"
#include "core/results.hpp"
#include "core/series.hpp"

/// The text of a CrystFEL stream, in format 2.3.
namespace beambroker {

/// What the settings say of the crystals.
struct GivenCell {
    std::optional<UnitCell> unit_cell;
    std::optional<std::string> space_group;
    std::optional<char> centering;  ///< of that space group
};

/// All that comes before the first chunk. The header's geometry must have no defect.
std::string stream_preamble(const SeriesHeader& header, const GivenCell& index);

/// Appends the chunk of an analysed still.
void append_stream_chunk(std::string& text, const SeriesHeader& header, const Path& master, const FrameResult& result);

}  // namespace beambroker
