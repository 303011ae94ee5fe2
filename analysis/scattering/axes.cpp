#include "analysis/scattering/axes.hpp"

#include "analysis/settings.hpp"
#include "core/error.hpp"

namespace beambroker::saxs {
namespace {

/// Of q. It allows for a text file's digits, and for a wavelength that is read back a hair apart.
constexpr double same_q = 1e-4;

void append(Curve& curve, const Profile& profile, size_t place) {
    curve.intensity.push_back(profile.intensity[place]);
    curve.error.push_back(std::sqrt(profile.variance[place]));
}

void put(Profile& profile, size_t place, const Curve& curve, size_t point) {
    profile.intensity[place] = curve.intensity[point];
    profile.variance[place] = curve.error[point] * curve.error[point];
    if (!std::isfinite(profile.intensity[place] + profile.variance[place]))
        profile.intensity[place] = profile.variance[place] = std::nan("");
}

}  // namespace

Axes Axes::of(const ResultLayout& layout, bool oriented) {
    Axes axes;
    for (const Constant& constant : layout.constants) {
        if (constant.name == "az_int_bin_to_q") axes.q_inv_A = constant.values;
        if (constant.name == "az_int_sector_to_azimuth" && oriented) axes.azimuth_deg = constant.values;
    }
    return axes;
}

Curve Axes::curve_of(const Profile& profile) const {
    Curve curve{q_inv_A};
    for (size_t bin = 0; bin < bins(); ++bin) append(curve, profile, bin);
    return curve;
}

Curve Axes::pattern_of(const Profile& profile) const {
    Curve pattern;
    for (const double azimuth : azimuth_deg) {
        const double cosine = std::cos(radians(azimuth));
        const double sine = std::sin(radians(azimuth));
        for (const double q : q_inv_A) {
            append(pattern, profile, bins() + pattern.size());
            pattern.qx.push_back(q * cosine);
            pattern.qy.push_back(q * sine);
        }
    }
    return pattern;
}

Profile Axes::profile_of(const Curve& curve, const Curve& pattern) const {
    if (curve.error.empty() || curve.oriented()) fail("it is not a curve with errors");
    const std::vector<double> nothing(values(), std::nan(""));
    Profile profile{nothing, nothing};
    for (size_t point = 0; point < curve.size(); ++point) {
        const double q = curve.qx[point];
        auto bin = std::ranges::lower_bound(q_inv_A, q);
        if (bin == q_inv_A.end() || (bin != q_inv_A.begin() && q - *std::prev(bin) < *bin - q)) --bin;
        if (!(std::abs(*bin - q) <= same_q * q)) fail("its q of {:.6g} is not one of this series' bins", q);
        put(profile, static_cast<size_t>(bin - q_inv_A.begin()), curve, point);
    }
    if (azimuth_deg.empty()) return profile;
    const Curve own = pattern_of(profile);
    if (pattern.size() != own.size() || pattern.error.empty())
        fail("it has no pattern in this series' sectors and bins");
    for (size_t point = 0; point < own.size(); ++point) {
        const double apart = std::hypot(pattern.qx[point] - own.qx[point], pattern.qy[point] - own.qy[point]);
        if (!(apart <= same_q * own.q(point))) fail("its pattern is in other sectors or bins than this series'");
        put(profile, bins() + point, pattern, point);
    }
    return profile;
}

std::string recipe_of(const Plan& plan) {
    const auto& saxs = plan.settings<Settings>();
    constexpr std::array monitors{"", ", the monitor in the user data", ", the monitor from commands", ", the region "};
    const BinSettings& bins = plan.settings<SharedSettings>().azint.binning;
    return fmt::format(
        "at {:.4g} A and {:.4g} mm, {} solid angle, polarisation factor {}{}{}, divided by the transmission{}{}{}, and "
        "multiplied by {:.6g}",
        plan.inputs.geometry.wavelength_A, 1e3 * plan.inputs.geometry.distance_m(),
        bins.solid_angle ? "with" : "without",
        bins.polarization_factor ? fmt::format("{:.4g}", *bins.polarization_factor) : "none",
        bins.dark ? ", a dark" : "", bins.flat ? ", a flat" : "", saxs.by_exposure ? ", the exposure" : "",
        monitors.at(static_cast<size_t>(saxs.monitor.source)),
        saxs.monitor.source == MonitorSource::roi ? saxs.monitor.name : "", saxs.absolute_scale.value_or(1));
}

}  // namespace beambroker::saxs
