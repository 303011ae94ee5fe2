#include "core/attenuation.hpp"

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
    double imaginary_parts = 0;
    for (const int element : elements) {
        double imaginary = 0;
        gemmi::cromer_liberman(element, energy_times_wavelength / wavelength_A, &imaginary);
        imaginary_parts += imaginary * 8 / static_cast<double>(elements.size());
    }
    return 1e10 * 2 * electron_radius_A * wavelength_A * imaginary_parts / (cube_A * cube_A * cube_A);
}

}  // namespace beambroker
