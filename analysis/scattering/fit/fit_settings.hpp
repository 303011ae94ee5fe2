#pragma once

#include <limits>

#include "analysis/scattering/fit/particles.hpp"
#include "config/group.hpp"

namespace beambroker::saxs {

struct Freedom {
    std::optional<bool> free;  ///< unless it is left to the fit
    bool has_start = false;
    double least = -std::numeric_limits<double>::infinity();
    double greatest = std::numeric_limits<double>::infinity();
};

struct FitSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether curves are fitted.");
    uint64_t frames = get<uint64_t>("frames", 1, {.min = 1, .max = 1e5},
                                    "How many frames are averaged for each live curve and its fit.");
    bool oriented = read_dimensions() == 2;
    double time_limit_s =
        get<double>("time_limit_s", 2, {.min = 1e-6, .max = 86400}, "A fit that takes longer has no result.");
    Precision precision =
        choice<Precision>("precision", "double", {{"double", Precision::full}, {"float", Precision::single}},
                          "The floating-point precision of the model.");
    bool smear = flag("smear", true, "Whether the model is smeared by the resolution, where a curve's file has one.");
    PerParameter<Freedom> freedoms{};
    Particles model = read_model();  ///< with the fixed values and the starts

    int read_dimensions() const;
    /// It also fills in `freedoms`.
    Particles read_model();
};

}  // namespace beambroker::saxs
