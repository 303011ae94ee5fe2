#include "analysis/crystallography/merge/normalised.hpp"

#include <algorithm>

#include "analysis/crystallography/merge/index_map.hpp"

namespace beambroker::merging {
namespace {

/// Narrow shells, of equal width in the logarithm of 1/d², from 100 Å to 0.25 Å.
struct FineShells {
    static constexpr size_t count = 768;
    struct Shell {
        double observations = 0;
        double intensity = 0;
        double sigma = 0;
    };

    size_t shell_of(const Indices& indices) const {
        const Vec3 point = reciprocal.at({1.0 * indices[0], 1.0 * indices[1], 1.0 * indices[2]});
        const float level = 64 * std::log(static_cast<float>(1e4 * dot(point, point)));
        return static_cast<size_t>(std::clamp<float>(level, 0, count - 1));
    }

    Lattice reciprocal;
    std::array<Shell, count> shells{};
};

/// The mean intensity for each fine shell that is to be used, from the lowest resolution on. Shells are pooled until
/// they have enough. They end where the signal does, or with `most` observations.
std::vector<double> shell_means(const FineShells& fine, double most, double least_signal) {
    double total = 0;
    for (const FineShells::Shell& shell : fine.shells) total += shell.observations;
    const double enough = std::max(100.0, std::min(total, most) / 40);
    std::vector<double> means;
    FineShells::Shell pool;
    double used = 0;
    for (size_t i = 0; i < FineShells::count && used < most; ++i) {
        pool.observations += fine.shells[i].observations;
        pool.intensity += fine.shells[i].intensity;
        pool.sigma += fine.shells[i].sigma;
        if (pool.observations < enough && used + pool.observations < total) continue;
        const bool weak = pool.intensity < least_signal * pool.sigma && used > std::min(total, most) / 10;
        if (weak || pool.observations == 0) break;
        means.resize(i + 1, pool.intensity / pool.observations);
        used += std::exchange(pool, {}).observations;
    }
    return means;
}

}  // namespace

Normalised::Normalised(const Rotations& rotations, const UnitCell& reduced_cell, size_t crystal_count,
                       const Reader& read)
    : crystals(crystal_count) {
    constexpr size_t most_surveyed = 2000;
    constexpr double most_in_all = 150'000;
    constexpr double most_for_each = 300;
    constexpr float greatest_value = 6;  // or a few would decide each correlation

    FineShells fine{Lattice::of(reduced_cell).reciprocal()};
    double surveyed = 0;
    for (size_t crystal = 0; crystal < crystal_count; crystal += crystal_count / most_surveyed + 1, ++surveyed) {
        read(crystal, [&](const Seen& seen) {
            FineShells::Shell& shell = fine.shells[fine.shell_of(seen.indices)];
            ++shell.observations;
            shell.intensity += seen.intensity;
            shell.sigma += seen.sigma;
        });
    }
    const std::vector<double> means =
        shell_means(fine, std::max(most_in_all, most_for_each * surveyed), crystal_count > 1 ? 1 : 2);

    IndexMap orbits;
    double noise = 0, variance = 0;
    for (size_t crystal = 0; crystal < crystal_count; ++crystal) {
        std::vector<Item>& items = crystals[crystal];
        double own_noise = 0, total = 0;
        read(crystal, [&](const Seen& seen) {
            const size_t shell = fine.shell_of(seen.indices);
            if (shell >= means.size() || !(means[shell] > 0)) return;
            const Rotations::Orbit orbit = rotations.orbit_of(seen.indices);
            if (orbit.special) return;
            items.push_back(
                {orbits.number_of(orbit.first), orbit.rotation, static_cast<float>(seen.intensity / means[shell])});
            if (lots.size() < orbits.size()) lots.push_back(static_cast<uint8_t>(hash_of(orbit.first) >> 56));
            total += items.back().value;
            own_noise += std::pow(seen.sigma / means[shell], 2);
        });
        if (!(total > 0)) items.clear();
        if (items.empty()) continue;
        const double scale = static_cast<double>(items.size()) / total;
        double middle = 0;
        for (Item& item : items)
            middle += item.value = std::clamp(static_cast<float>(scale * item.value), -greatest_value, greatest_value);
        for (Item& item : items) {
            item.value -= static_cast<float>(middle / static_cast<double>(items.size()));
            variance += item.value * item.value;
        }
        noise += scale * scale * own_noise;
    }
    noise_share = variance > noise ? noise / variance : 1;
}

}  // namespace beambroker::merging
