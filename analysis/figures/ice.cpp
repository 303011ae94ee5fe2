#include "analysis/figures/ice.hpp"

#include <algorithm>

namespace beambroker {
namespace {

constexpr double significant_sigmas = 4;

/// The mean of some bins, each weighted by its pixels.
class Band {
public:
    void add(double q_inv_A, const RingLevel& level) {
        const auto weight = static_cast<double>(level.pixels);
        pixels_ += weight;
        q_ += weight * q_inv_A;
        level_ += weight * level.mean;
        variance_ += weight * weight * level.error * level.error;
    }

    bool empty() const { return pixels_ == 0; }
    double q() const { return q_ / pixels_; }
    double level() const { return level_ / pixels_; }
    double variance() const { return variance_ / (pixels_ * pixels_); }
    /// If its pixels scatter at least as those of `other` do. A few pixels that all count zero show no scatter.
    double variance_beside(const Band& other) const {
        return std::max(variance(), other.variance() * other.pixels_ / pixels_);
    }

private:
    double pixels_ = 0;
    double q_ = 0;
    double level_ = 0;
    double variance_ = 0;
};

std::optional<double> ratio_of(const Band& ring, const Band& inside, const Band& outside) {
    if (ring.empty() || inside.empty() || outside.empty()) return std::nullopt;
    const double share = (ring.q() - inside.q()) / (outside.q() - inside.q());
    const double under = (1 - share) * inside.level() + share * outside.level();
    const double noise = std::sqrt(ring.variance() + (1 - share) * (1 - share) * inside.variance_beside(ring) +
                                   share * share * outside.variance_beside(ring));
    if (!(ring.level() - under > significant_sigmas * noise)) return 1;
    // A ring on no background at all is still a finite score.
    return 1 + (ring.level() - under) / std::max({under, noise, 1e-6 * std::abs(ring.level())});
}

}  // namespace

IceRings::IceRings(const IceSettings& settings) : half_width_{settings.half_width_inv_A} {
    for (const double d_A : settings.rings_d_A) rings_q_.push_back(reciprocal_of(d_A));
}

std::optional<double> IceRings::score(std::span<const double> q_inv_A, std::span<const RingLevel> levels) const {
    const auto bins = std::ssize(q_inv_A);
    const auto first_from = [&](double q) { return std::ranges::lower_bound(q_inv_A, q) - q_inv_A.begin(); };
    // As many bins as half a ring has, the nearest that belong to no ring.
    const auto flank = [&](std::ptrdiff_t bin, std::ptrdiff_t step, std::ptrdiff_t wanted) {
        Band band;
        for (; bin >= 0 && bin < bins && wanted > 0; bin += step) {
            if (contain(q_inv_A[bin])) continue;
            band.add(q_inv_A[bin], levels[bin]);
            --wanted;
        }
        return band;
    };

    std::optional<double> largest;
    for (const double q : rings_q_) {
        const std::ptrdiff_t first = first_from(q - half_width_);
        const std::ptrdiff_t end = first_from(q + half_width_);
        Band ring;
        for (std::ptrdiff_t bin = first; bin < end; ++bin) ring.add(q_inv_A[bin], levels[bin]);
        const std::ptrdiff_t half = (end - first + 1) / 2;
        largest = std::max(largest, ratio_of(ring, flank(first - 1, -1, half), flank(end, 1, half)));
    }
    return largest;
}

}  // namespace beambroker
