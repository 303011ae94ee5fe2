#include "analysis/scattering/average.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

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

}  // namespace

Profile Profile::minus(const Profile& buffer) const {
    Profile difference = *this;
    for (size_t i = 0; i < intensity.size(); ++i) {
        difference.intensity[i] -= buffer.intensity[i];
        difference.variance[i] += buffer.variance[i];
    }
    return difference;
}

double Average::p_value_of(const Profile& frame) const {
    const auto variance_at = [&](size_t bin) { return frame.variance[bin] + first_.variance[bin]; };
    // No monitor is exact. With Poisson errors these weights are the bins' sizes, and do not depend on the counts.
    double own = 0;
    double firsts = 0;
    for (size_t bin = first_bin_; bin < end_bin_; ++bin) {
        if (!(variance_at(bin) > 0)) continue;
        const double weight = std::abs(frame.intensity[bin] + first_.intensity[bin]) / variance_at(bin);
        own += weight * frame.intensity[bin];
        firsts += weight * first_.intensity[bin];
    }
    const double tolerance = settings_.intensity_tolerance;
    const double factor = firsts > 0 ? std::clamp(own / firsts, 1 - tolerance, 1 + tolerance) : 1;

    double chi2 = 0, count = 0, signs = 0, run = 0, longest = 0;
    bool above = false;
    for (size_t bin = first_bin_; bin < end_bin_; ++bin) {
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

}  // namespace beambroker::saxs
