#pragma once

#include <string>

namespace beambroker {

/// By photoabsorption, in Si, Ge, GaAs or CdTe, named in lower case. It is 0 for any other material.
double attenuation_per_m(const std::string& material, double wavelength_A);

}  // namespace beambroker
