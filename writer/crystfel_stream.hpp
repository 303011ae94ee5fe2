#pragma once

#include <string>

#include "config/analysis_settings.hpp"
#include "core/file.hpp"
#include "core/results.hpp"
#include "core/series.hpp"

/// The text of a CrystFEL stream, in format 2.3.
namespace beambroker {

/// All that comes before the first chunk. The header's geometry must have no defect.
std::string stream_preamble(const SeriesHeader& header, const IndexSettings& index);

/// Appends the chunk of an analysed still.
void append_stream_chunk(std::string& text, const SeriesHeader& header, const Path& master, const FrameResult& result);

}  // namespace beambroker
