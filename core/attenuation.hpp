#pragma once

#include <string>

namespace beambroker {

/// In Si, Ge, GaAs or CdTe, named in lower case, within 3% of the tables from 5 to 60 keV. It is 0 for any other
/// material.
double attenuation_per_m(const std::string& material, double wavelength_A);

}  // namespace beambroker
