#include "analysis/scattering/profile.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"

namespace beambroker::saxs {
namespace {

/// By Wilson and Hilferty's cube root.
double chance_of_chi2(double chi2, double count) {
    const double variance = 2 / (9 * count);
    return std::erfc((std::cbrt(chi2 / count) - 1 + variance) / std::sqrt(2 * variance)) / 2;
}

/// That some run of equal signs is as long, from the number of such runs that is expected.
double chance_of_run(double longest, double count) {
    return -std::expm1(-(count - longest + 2) * std::exp2(-longest));
}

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

Profile Profile::minus(const Profile& buffer, double factor) const {
    Profile difference = *this;
    for (size_t i = 0; i < intensity.size(); ++i) {
        difference.intensity[i] -= factor * buffer.intensity[i];
        difference.variance[i] += factor * factor * buffer.variance[i];
    }
    return difference;
}

Profile Profile::times(double factor) const {
    Profile product = *this;
    for (double& value : product.intensity) value *= factor;
    for (double& value : product.variance) value *= factor * factor;
    return product;
}

double Average::p_value_of(const Profile& frame) const {
    const auto variance_at = [&](size_t bin) { return frame.variance[bin] + first_.variance[bin]; };
    // No monitor is exact. With Poisson errors these weights are the bins' sizes, and do not depend on the counts.
    double own = 0;
    double firsts = 0;
    for (size_t bin = first_bin_; bin < end_bin_; bin += step_) {
        if (!(variance_at(bin) > 0)) continue;
        const double weight = std::abs(frame.intensity[bin] + first_.intensity[bin]) / variance_at(bin);
        own += weight * frame.intensity[bin];
        firsts += weight * first_.intensity[bin];
    }
    const double tolerance = settings_.intensity_tolerance;
    const double factor = firsts > 0 ? std::clamp(own / firsts, 1 - tolerance, 1 + tolerance) : 1;

    double chi2 = 0, count = 0, signs = 0, run = 0, longest = 0;
    bool above = false;
    for (size_t bin = first_bin_; bin < end_bin_; bin += step_) {
        if (!(variance_at(bin) > 0)) continue;
        const double difference = frame.intensity[bin] - factor * first_.intensity[bin];
        chi2 += difference * difference / variance_at(bin);
        count += 1;
        // With fewer than about ten counts in each, the sign says more of the exposures than of the sample.
        const auto clear = [&](const Profile& of) {
            return of.intensity[bin] * of.intensity[bin] > 10 * of.variance[bin];
        };
        if (difference == 0 || !clear(frame) || !clear(first_)) continue;
        run = std::exchange(above, difference > 0) == (difference > 0) ? run + 1 : 1;
        longest = std::max(longest, run);
        signs += 1;
    }
    const double by_chi2 = settings_.by_chi2 && count > 0 ? chance_of_chi2(chi2, count) : 1;
    const double by_runs = settings_.by_runs && signs > 0 ? chance_of_run(longest, signs) : 1;
    return std::min(1.0, std::min(by_chi2, by_runs) * (settings_.by_chi2 && settings_.by_runs ? 2 : 1));
}

Average::Verdict Average::offer(const Profile& frame) {
    const size_t size = frame.intensity.size();
    if (frames_ == 0) {
        first_ = frame;
        weights_ = sums_.intensity = sums_.variance = std::vector<double>(size);
    }
    const double p_value = frames_ == 0 ? 1 : p_value_of(frame);
    if (p_value < settings_.significance) return {false, p_value};
    ++frames_;
    for (size_t i = 0; i < size; ++i) {
        if (std::isnan(frame.intensity[i])) continue;
        weights_[i] += frame.divisor;
        sums_.intensity[i] += frame.divisor * frame.intensity[i];
        sums_.variance[i] += frame.divisor * frame.divisor * frame.variance[i];
    }
    return {true, p_value};
}

Profile Average::mean() const {
    Profile mean = sums_;
    for (size_t i = 0; i < weights_.size(); ++i) {
        const double weight = weights_[i] > 0 ? weights_[i] : std::numeric_limits<double>::quiet_NaN();
        mean.intensity[i] /= weight;
        mean.variance[i] /= weight * weight;
    }
    return mean;
}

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

}  // namespace beambroker::saxs
