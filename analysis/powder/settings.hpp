#pragma once

#include "config/settings.hpp"

namespace beambroker::powder {

enum class XyeFiles { none, mean, frames };

struct Settings : SettingsGroup {
    std::optional<std::string> calibrant =
        optional<std::string>("calibrant", {},
                              "LaB6, CeO2, Si, Al2O3, AgBh or a file of spacings. A series that begins with one gets a "
                              "proposal for the geometry.");
    uint32_t frames =
        get<uint32_t>("frames", 10, {.min = 1, .max = 10000}, "How many frames are added up for that, at most.");
    XyeFiles xye = choice<XyeFiles>(
        "xye", "none", {{"none", XyeFiles::none}, {"mean", XyeFiles::mean}, {"frames", XyeFiles::frames}},
        "Which profiles are saved for Rietveld programs: the series' mean, or each frame's too.");
};

}  // namespace beambroker::powder
