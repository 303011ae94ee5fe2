#include "analysis/integrate/shadows.hpp"

#include <algorithm>
#include <array>

namespace beambroker::integration {
namespace {

constexpr size_t shells = 32;
constexpr float darkest_share = 0.25F;
/// With this many counts for each pixel, a ring of the usual size has that share by chance less than once in a million.
constexpr float least_telling_level = 0.5F;

float unpolarised_background(const Reflection& reflection) {
    return reflection.background / std::max(reflection.polarization, 0.1F);
}

}  // namespace

void drop_those_in_shadows(std::vector<Reflection>& reflections, double gain) {
    if (reflections.empty()) return;
    const float least_d_A = std::ranges::min(reflections, {}, &Reflection::d_A).d_A;
    const auto shell_of = [&](const Reflection& reflection) {
        return std::min(static_cast<size_t>(shells * least_d_A / reflection.d_A), shells - 1);
    };
    std::array<std::vector<float>, shells> backgrounds;
    for (const Reflection& reflection : reflections) {
        if ((reflection.flags & Reflection::in_ice_ring) != 0) continue;
        const size_t shell = shell_of(reflection);
        const float background = unpolarised_background(reflection);
        for (size_t inner = shell - std::min<size_t>(shell, 1); inner <= shell; ++inner)
            backgrounds.at(inner).push_back(background);
    }
    std::array<float, shells> levels{};
    for (size_t shell = 0; std::vector<float> & values : backgrounds) {
        const auto middle = values.begin() + std::ssize(values) / 2;
        std::ranges::nth_element(values, middle);
        levels.at(shell++) = values.empty() ? 0 : *middle;
    }
    std::erase_if(reflections, [&](const Reflection& reflection) {
        const float level = levels.at(shell_of(reflection));
        return level * reflection.polarization >= least_telling_level * gain &&
               unpolarised_background(reflection) < darkest_share * level;
    });
}

}  // namespace beambroker::integration
