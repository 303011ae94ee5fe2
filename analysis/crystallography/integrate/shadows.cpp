#include "analysis/crystallography/integrate/shadows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/median.hpp"

namespace beambroker::integration {
namespace {

constexpr size_t shells = 32;
constexpr size_t taken_in_full = 16;
constexpr double telling_sigmas = 4.5;
constexpr float darkest_share = 0.25F;
/// With this many counts for each pixel, a ring of the usual size has that share by chance less than once in a million.
constexpr float least_telling_level = 0.5F;

float unpolarised_background(const Reflection& reflection) {
    return reflection.background / std::max(reflection.polarization, 0.1F);
}

/// The third highest sector is the measure, since a zinger or a spot that was not found can raise two. A gentle slope
/// cancels over the ring.
bool is_level(std::array<float, 8> sectors, double gain) {
    constexpr double least_share = 0.75;
    const auto [lowest, highest] = std::ranges::minmax(sectors);
    const auto is_near = [&, found = lowest](double expected) {
        return expected <= 0 || found >= least_share * expected ||
               found >= expected - telling_sigmas * std::sqrt(1.25 * gain * expected);
    };
    if (is_near(highest)) return true;
    std::ranges::sort(sectors, std::greater{});
    return is_near(sectors[2]);
}

}  // namespace

void find_usual_backgrounds(std::vector<Reflection>& reflections) {
    if (reflections.empty()) return;
    const float least_d_A = std::ranges::min(reflections, {}, &Reflection::d_A).d_A;
    const auto shell_of = [&](const Reflection& reflection) {
        return std::min(static_cast<size_t>(shells * least_d_A / reflection.d_A), shells - 1);
    };
    std::array<std::vector<float>, shells> backgrounds;
    std::array<size_t, shells> seen{};
    for (const Reflection& reflection : reflections) {
        if ((reflection.flags & Reflection::in_ice_ring) != 0) continue;
        const size_t shell = shell_of(reflection);
        // Outer shells have thousands, of which a share from all over the list tells as much.
        if (const size_t place = seen.at(shell)++; place >= taken_in_full && place % 8 != 0) continue;
        const float background = unpolarised_background(reflection);
        for (size_t inner = shell - std::min<size_t>(shell, 1); inner <= shell; ++inner)
            backgrounds.at(inner).push_back(background);
    }
    std::array<float, shells> levels{};
    for (size_t shell = 0; std::vector<float> & values : backgrounds) {
        levels.at(shell++) = values.empty() ? 0 : median(values);
    }
    for (Reflection& reflection : reflections) {
        reflection.usual_background = levels.at(shell_of(reflection)) * reflection.polarization;
    }
}

bool is_shadowed(const Reflection& whole, size_t frames, double gain) {
    const auto count = static_cast<double>(frames);
    const bool in_the_dark = whole.usual_background >= least_telling_level * gain &&
                             whole.background * count < darkest_share * whole.usual_background;
    const bool darker_than_its_ring = whole.intensity < -telling_sigmas * std::sqrt(whole.variance);
    return in_the_dark || darker_than_its_ring || !is_level(whole.ring_sectors, gain);
}

}  // namespace beambroker::integration
