#pragma once

#include <string_view>

#include "core/curve.hpp"
#include "core/file.hpp"

namespace beambroker::saxs {

/// It has a curve or a pattern, or both.
struct CurveFile {
    Curve curve;
    Curve pattern;
    std::string recipe;                  ///< only in the files that a series has exported
    std::optional<double> q_unit_inv_A;  ///< in which a text was taken to be
};

/// What a file may leave open.
struct CurveHints {
    std::optional<double> q_unit_inv_A;
    std::optional<bool> oriented;
};

/// NXcanSAS, or a table of text. Errors name the file.
CurveFile read_curve_file(const Path& path, const CurveHints& hints = {});

/// Rows of q, I and error, or of qx, qy, I and error, with whatever stands above and below them.
CurveFile parse_curve_table(std::string_view text, const CurveHints& hints = {});

}  // namespace beambroker::saxs
