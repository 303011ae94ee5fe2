#pragma once

#include <string_view>

#include "core/curve.hpp"
#include "core/file.hpp"

namespace beambroker::saxs {

/// What a file may leave open.
struct CurveHints {
    std::optional<double> q_unit_inv_A;
    std::optional<bool> oriented;
    std::optional<std::string> columns;  ///< titles for a table, parted by commas, in place of its own
};

/// NXcanSAS, or any text that `parse_curve_text` reads. Errors name the file.
CurveFile read_curve_file(const Path& path, const CurveHints& hints = {});

/// canSAS XML, PDH or a table, as its content shows.
CurveFile parse_curve_text(std::string_view text, const CurveHints& hints = {});

/// The first SASdata of a canSAS 1D document.
CurveFile parse_cansas_xml(std::string_view text, const CurveHints& hints = {});

/// The format of Anton Paar's instruments and of Glatter's programs. Nothing unless it begins as that does.
std::optional<CurveFile> parse_pdh(std::string_view text, const CurveHints& hints = {});

/// Rows of q, I and error, or of qx, qy, I and error, with whatever stands above and below them.
CurveFile parse_curve_table(std::string_view text, const CurveHints& hints = {});

}  // namespace beambroker::saxs
