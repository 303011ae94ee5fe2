#pragma once

#include "analysis/scattering/results.hpp"
#include "analysis/scattering/settings.hpp"

/// Molecular masses, and the absolute scale on which one of them rests.
namespace beambroker::saxs {

/// From the volume of correlation, if the curve reaches far enough; and from I(0), if it is in 1/cm and the
/// concentration is known. `level` is a flat background that the curve has.
Masses masses_of(const Curve& curve, double rg_A, double i0, double level, const Settings& settings);
/// By P(r) if there is one, or else by Guinier's line.
Masses masses_of(const Curve& curve, const Analysis& analysis, const Settings& settings);

/// `curve` is that of water less the empty cell's, reduced with these settings.
WaterScale scale_from_water(const Curve& curve, const Settings& settings, std::optional<double> temperature_K);

}  // namespace beambroker::saxs
