#include "analysis/settings.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace beambroker {

void AzintSettings::check() const {
    constexpr uint32_t most_cells = 65000;
    const BinSettings& bins = binning;
    check_below("q_min_inv_A", bins.q_min_inv_A, "q_max_inv_A", bins.q_max_inv_A);
    check_below("two_theta_min_deg", bins.two_theta_min_deg, "two_theta_max_deg", bins.two_theta_max_deg);
    if ((bins.q_min_inv_A && bins.two_theta_min_deg) || (bins.q_max_inv_A && bins.two_theta_max_deg)) {
        fail("analysis.azint: give each end of the range either in q or in two-theta, not in both");
    }
    if (bins.bins * bins.sectors > most_cells) {
        fail("analysis.azint: {} sectors times {} bins is more than {}", bins.sectors, bins.bins, most_cells);
    }
}

int SpotSettings::read_window() const {
    return raw("window_px", R"({"enum": [3, 5, 7, 9, 11, 13, 15], "default": 7})",
               "For `dispersion`: the side of the square round each pixel that serves as its background.")
        .get<int>();
}

void SpotSettings::check() const {
    if (min_pixels > max_pixels)
        fail("analysis.spots.min_pixels ({}) must not exceed max_pixels ({})", min_pixels, max_pixels);
    check_below("d_min_A", d_min_A, "d_max_A", d_max_A);
}

void SharedSettings::check() const {
    if (!spots.adaptive() || clips_rings()) return;
    fail("analysis.azint.bins ({}) may be at most {} with the adaptive spot finder, whose rings they are",
         azint.binning.bins, most_rings);
}

}  // namespace beambroker
