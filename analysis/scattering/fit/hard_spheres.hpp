#pragma once

#include <cmath>

namespace beambroker::saxs {

/// The structure factor of hard spheres, by Percus and Yevick's closure.
inline double hard_sphere_factor(double q_inv_A, double radius_A, double volume_fraction) {
    // The direct correlation is -(α + β·s + γ·s³) out to a diameter, where s is 1.
    const double free_share = std::pow(1 - volume_fraction, 4);
    const double alpha = std::pow(1 + 2 * volume_fraction, 2) / free_share;
    const double beta = -6 * volume_fraction * std::pow(1 + volume_fraction / 2, 2) / free_share;
    const double gamma = volume_fraction * alpha / 2;
    const double x = 2 * q_inv_A * radius_A;
    const double xx = x * x;
    double transform = 0;
    if (x < 2) {
        double term = 1;
        for (int n = 0; n < 26; n += 2) {
            transform += term * (alpha / (n + 3) + beta / (n + 4) + gamma / (n + 6));
            term *= -xx / ((n + 2) * (n + 3));
        }
    } else {
        const double sine = std::sin(x);
        const double cosine = std::cos(x);
        transform = alpha * (sine - x * cosine) / (xx * x) + beta * (2 * x * sine + (2 - xx) * cosine - 2) / (xx * xx) +
                    gamma * ((12 * xx - xx * xx - 24) * cosine + (4 * xx - 24) * x * sine + 24) / (xx * xx * xx);
    }
    return 1 / (1 + 24 * volume_fraction * transform);
}

}  // namespace beambroker::saxs
