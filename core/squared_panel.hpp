#pragma once

#include <algorithm>

#include "core/detector.hpp"

namespace beambroker {

/// A fit can leave a panel's rows and columns off a right angle, which DIALS refuses.
inline bool is_skewed(const Panel& panel) {
    return std::abs(dot(unit(panel.fast_m), unit(panel.slow_m))) > 1e-9;
}

/// The rectangle with the same middle and the same longer side.
inline Panel squared(const Panel& panel) {
    Panel square = panel;
    const bool is_wide = panel.window.width >= panel.window.height;
    const Vec3 kept = unit(is_wide ? panel.fast_m : panel.slow_m);
    Vec3& turned = is_wide ? square.slow_m : square.fast_m;
    turned = turned - dot(turned, kept) * kept;
    square.origin_m = square.origin_m + (panel.middle_m() - square.middle_m());
    return square;
}

/// How far that moves its corners.
inline double squaring_shift_px(const Panel& panel) {
    return length(squared(panel).origin_m - panel.origin_m) / std::min(length(panel.fast_m), length(panel.slow_m));
}

}  // namespace beambroker
