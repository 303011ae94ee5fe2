#include "core/attenuation.hpp"

#include <cmath>
#include <map>
#include <vector>

#include <gemmi/fprime.hpp>

namespace beambroker {

double attenuation_per_m(const std::string& material, double wavelength_A) {
    /// All four have the diamond's lattice, with eight atoms in a cube.
    struct Sensor {
        double cube_A;
        std::vector<int> elements;
    };
    const std::map<std::string, Sensor> sensors{{"si", {5.431, {14}}},
                                                {"silicon", {5.431, {14}}},
                                                {"ge", {5.658, {32}}},
                                                {"gaas", {5.653, {31, 33}}},
                                                {"cdte", {6.482, {48, 52}}}};
    const auto found = sensors.find(material);
    if (found == sensors.end() || !(wavelength_A > 0.02 && wavelength_A < 20)) return 0;
    constexpr double electron_radius_A = 2.8179403e-5;
    constexpr double energy_times_wavelength = 12398.42;
    const auto& [cube_A, elements] = found->second;
    const double energy_eV = energy_times_wavelength / wavelength_A;
    double cross_sections_A2 = 0;
    for (const int element : elements) {
        double imaginary = 0;
        gemmi::cromer_liberman(element, energy_eV, &imaginary);
        // Compton's and Rayleigh's scattering, roughly. They add a twentieth in silicon at 15 keV.
        const double scattering_barn = 0.5 * element + 1.32 * std::pow(element, 2.5) * std::pow(1e-3 * energy_eV, -1.5);
        cross_sections_A2 += 2 * electron_radius_A * wavelength_A * imaginary + 1e-8 * scattering_barn;
    }
    return 1e10 * cross_sections_A2 * 8 / static_cast<double>(elements.size()) / (cube_A * cube_A * cube_A);
}

}  // namespace beambroker
