#pragma once

#include <algorithm>
#include <span>

#include "core/crystal.hpp"

namespace beambroker::integration {

/// How far one of a still's lattices diffracts: to where the mean I/σ of its reflections falls to a half. Each counts
/// for at most 3, so that a stray spot does not carry it further. NaN if it is below that everywhere.
inline float resolution_limit_A(std::span<const Reflection> reflections, int32_t lattice) {
    constexpr float least_signal = 0.5F;
    constexpr float greatest_signal = 3;
    constexpr float shells_per_inv_A = 100;
    struct Shell {
        float surplus = 0;
        float d_min_A = INFINITY;
    };
    std::array<Shell, 400> shells{};
    for (const Reflection& reflection : reflections) {
        const float place = shells_per_inv_A / reflection.d_A;
        if (reflection.crystal != lattice || !(place >= 0 && place < shells.size() && reflection.variance > 0))
            continue;
        Shell& shell = shells[static_cast<size_t>(place)];
        shell.surplus +=
            std::min(reflection.intensity / std::sqrt(reflection.variance), greatest_signal) - least_signal;
        shell.d_min_A = std::min(shell.d_min_A, reflection.d_A);
    }
    float total = 0, highest = 0, limit_A = NAN;
    for (const Shell& shell : shells) {
        total += shell.surplus;
        if (total > highest) highest = total, limit_A = shell.d_min_A;
    }
    return limit_A;
}

}  // namespace beambroker::integration
