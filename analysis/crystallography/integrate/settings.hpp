#pragma once

#include "config/group.hpp"

namespace beambroker {

enum class RadialBackground { off, on, automatic };

struct IntegrateSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether they are integrated.");
    std::optional<double> d_min_A = optional<double>(
        "d_min_A", {.above = 0, .max = 1e6}, "The high-resolution limit. With null, the whole detector is used.");
    double radius_px =
        get<double>("radius_px", 3.5, {.min = 1, .max = 20},
                    "The least radius of the region that is summed. It grows where the frame's spots are larger.");
    double background_inner_px = get<double>("background_inner_px", 4.5, {.min = 1, .max = 30},
                                             "The inner radius of the background ring round the least region. Pixels "
                                             "this near any other reflection or spot are left out of it.");
    double background_outer_px = get<double>("background_outer_px", 8, {.min = 2, .max = 40},
                                             "The outer radius of the background ring around the smallest region.");
    RadialBackground radial_background = choice<RadialBackground>(
        "radial_background", "auto",
        {{"off", RadialBackground::off}, {"on", RadialBackground::on}, {"auto", RadialBackground::automatic}},
        "Whether the background under the region follows the level of the rings. With auto, it does on frames with "
        "ice.");

    void check() const;
};

}  // namespace beambroker
