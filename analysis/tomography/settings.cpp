#include "analysis/tomography/settings.hpp"

#include "core/error.hpp"

namespace beambroker::tomography {

void Settings::check() const {
    if (air_columns && (*air_columns)[0] > (*air_columns)[1])
        fail("analysis.tomography.air_columns must go from the lesser to the greater");
    if (input == Input::attenuation && (air_columns || delta_beta))
        fail("analysis.tomography: air_columns and delta_beta need an input of intensity or transmission");
}

}  // namespace beambroker::tomography
