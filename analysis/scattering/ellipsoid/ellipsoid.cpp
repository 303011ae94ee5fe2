#include "analysis/scattering/ellipsoid/ellipsoid.hpp"

#include <limits>

namespace beambroker::saxs {

const char* name_of(size_t parameter, Form form) {
    constexpr PerParameter<const char*> current{"scale",           "background",           "sld",      "sld_solvent",
                                                "radius_polar",    "radius_equatorial",    "theta",    "phi",
                                                "radius_polar_pd", "radius_equatorial_pd", "theta_pd", "phi_pd"};
    constexpr PerParameter<const char*> of_2014{"scale",       "background",  "sldEll",        "sldSolv",
                                                "radius_a",    "radius_b",    "axis_theta",    "axis_phi",
                                                "radius_a_pd", "radius_b_pd", "axis_theta_pd", "axis_phi_pd"};
    return (form == Form::current ? current : of_2014).at(parameter);
}

const char* unit_of(size_t parameter, Form form) {
    if (parameter == sld || parameter == sld_solvent) return form == Form::current ? "1e-6/A^2" : "1/A^2";
    if (parameter == radius_polar || parameter == radius_equatorial) return "A";
    return is_about_angles(parameter) ? "deg" : "";
}

Ellipsoid Ellipsoid::usual(Form form) {
    constexpr double any = std::numeric_limits<double>::infinity();
    const bool current = form == Form::current;
    Ellipsoid model{form};
    model.values[scale] = 1;
    model.values[background] = current ? 0.001 : 0;
    model.values[sld] = current ? 4 : 4e-6;
    model.values[sld_solvent] = current ? 1 : 1e-6;
    model.values[radius_polar] = 20;
    model.values[radius_equatorial] = 400;
    model.values[theta] = current ? 90 : 0;  // both put the axis along x
    const Sampling of_radius{.greatest = current ? any : 1e4};
    const Sampling of_angle{.least = current ? -360 : -any, .greatest = current ? 360 : any};
    model.samplings = {of_radius, of_radius, of_angle, of_angle};
    return model;
}

const char* name_of(FitStatus status) {
    constexpr std::array names{"converged",     "undetermined", "too_few_points", "no_signal",
                               "not_converged", "time_limit",   "skipped",        "no_buffer"};
    return names.at(static_cast<size_t>(status));
}

const char* explain(FitStatus status) {
    constexpr std::array texts{"converged",
                               "the data do not tell the free parameters apart, so there are no uncertainties",
                               "too few points have a finite intensity and an error above 0",
                               "no ellipsoid fits clearly better than a flat background",
                               "the fit did not settle",
                               "the time limit was reached",
                               "skipped, because the fits were behind or the program was stopping",
                               "the buffer could not be subtracted"};
    return texts.at(static_cast<size_t>(status));
}

}  // namespace beambroker::saxs
