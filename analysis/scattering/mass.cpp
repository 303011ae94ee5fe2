#include "analysis/scattering/mass.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/scattering/guinier.hpp"

namespace beambroker::saxs {
namespace {

/// Rambo and Tainer, Nature 496 (2013) 477.
std::optional<double> mass_by_correlation(const Curve& curve, double rg_A, double i0, double level, Molecule molecule) {
    constexpr double end_inv_A = 0.3;
    // Guinier's law stands in for the first points, which may be missing or spoilt.
    const double start_inv_A = 0.8 / rg_A;
    std::vector<std::pair<double, double>> points{{start_inv_A, i0 * std::exp(-0.8 * 0.8 / 3)}};
    for (size_t i = 0; i < curve.size(); ++i) {
        if (curve.qx[i] > start_inv_A && curve.qx[i] <= end_inv_A && std::isfinite(curve.intensity[i]))
            points.emplace_back(curve.qx[i], curve.intensity[i] - level);
    }
    std::ranges::sort(points);
    if (points.back().first < std::min(0.25, 8 / rg_A)) return std::nullopt;
    double area = 1.5 * (i0 - points.front().second) / (rg_A * rg_A);
    for (size_t i = 1; i < points.size(); ++i) {
        const auto [from, to] = std::pair{points[i - 1], points[i]};
        area += (to.first - from.first) * (from.first * from.second + to.first * to.second) / 2;
    }
    if (!(area > 0)) return std::nullopt;
    const double ratio = std::pow(i0 / area, 2) / rg_A;
    return 1e-3 * (molecule == Molecule::protein ? ratio / 0.1231 : std::pow(ratio / 0.00934, 0.808));
}

/// In 1/cm. It is 0.01632 at 20 °C (Orthaber, Bergmann and Glatter, J. Appl. Cryst. 33 (2000) 218), and goes with the
/// temperature, the compressibility and the square of the density.
double water_per_cm(double temperature_K) {
    constexpr std::array from_0_to_50_C{1.0365, 1.0093, 1.0, 1.0037, 1.0175, 1.0395};
    const double place = std::clamp((temperature_K - 273.15) / 10, 0.0, 4.999);
    const auto below = static_cast<size_t>(place);
    return 0.01632 * std::lerp(from_0_to_50_C.at(below), from_0_to_50_C.at(below + 1), place - std::floor(place));
}

}  // namespace

Masses masses_of(const Curve& curve, double rg_A, double i0, double level, const Settings& settings) {
    Masses masses{mass_by_correlation(curve, rg_A, i0, level, settings.molecule)};
    if (!settings.absolute_scale || !settings.concentration_mg_mL || settings.sample != Sample::steady) return masses;
    // In cm/g, for X-rays and a dilute buffer, with specific volumes of 0.7425 and 0.569 cm³/g.
    const double contrast = settings.molecule == Molecule::protein ? 2.09e10 : 3.40e10;
    constexpr double avogadro = 6.02214076e23;
    masses.by_i0_kDa = i0 * avogadro / (*settings.concentration_mg_mL * contrast * contrast);
    return masses;
}

Masses masses_of(const Curve& curve, const Analysis& analysis, const Settings& settings) {
    if (const auto& found = analysis.distances)
        return masses_of(curve, found->rg_A, found->i0, found->background, settings);
    return analysis.guinier ? masses_of(curve, analysis.guinier->rg_A, analysis.guinier->i0, 0, settings) : Masses{};
}

WaterScale scale_from_water(const Curve& curve, const Settings& settings, std::optional<double> temperature_K) {
    // Nearer the beam the cell does not cancel, and further out water is not flat.
    const Curve usable = usable_points(curve);
    const Curve flat = usable.only([&](size_t i) { return usable.qx[i] >= 0.03 && usable.qx[i] <= 0.4; });
    if (flat.size() < 10) return {.absent = "it has too few points between 0.03 and 0.4 1/A"};
    // Errors that follow the counts would make a weighted mean too low, so neighbours' errors are the weights.
    const auto mean_of = [&](size_t first, size_t end) {
        double weights = 0, sum = 0, variance = 0;
        for (size_t i = first; i < end; ++i) {
            const double weight = std::pow(flat.error[i > 0 ? i - 1 : 1], -2);
            weights += weight, sum += weight * flat.intensity[i], variance += std::pow(weight * flat.error[i], 2);
        }
        return std::pair{sum / weights, std::sqrt(variance) / weights};
    };
    const auto [level, error] = mean_of(0, flat.size());
    if (!(level > 10 * error)) return {.absent = "it scatters no more than its buffer, which must be the empty cell"};
    const auto [inner, inner_error] = mean_of(0, flat.size() / 2);
    const auto [outer, outer_error] = mean_of(flat.size() / 2, flat.size());
    if (std::abs(inner - outer) > 0.05 * level + 4 * std::hypot(inner_error, outer_error))
        return {.absent = fmt::format("it is not flat: its two halves differ by {:.0f}%",
                                      100 * std::abs(inner - outer) / level)};
    const double factor = settings.absolute_scale.value_or(1) * water_per_cm(temperature_K.value_or(293.15)) / level;
    return {factor, factor * error / level};
}

}  // namespace beambroker::saxs
