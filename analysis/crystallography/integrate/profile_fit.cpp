#include "analysis/crystallography/integrate/profile_fit.hpp"

#include <algorithm>
#include <vector>

#include "analysis/crystallography/integrate/region.hpp"

namespace beambroker::integration {
namespace {

/// How fits with the weights of a weak reflection compare with sums, counting errors aside.
struct Mismatch {
    float ratio = 1;
    float scatter = 0;  ///< relative
};

/// Of two measures of one reflection, whose errors are correlated.
class FitAndSum {
public:
    FitAndSum(const Reflection& whole, Mismatch mismatch, float gain)
        : per_ratio_{1 / mismatch.ratio},
          fit_{whole.fitted * per_ratio_},
          sum_{whole.intensity},
          gain_{gain},
          of_sum_{std::max(whole.variance - gain * std::max(sum_, 0.0F), 0.0F)},
          shared_{std::min(whole.fit_covariance * per_ratio_, of_sum_)},
          of_fit_{whole.fitted_variance * per_ratio_ * per_ratio_},
          growth_{gain * std::max(whole.fit_growth - 1, 0.0F)},
          scatter_{mismatch.scatter} {}

    struct Mixed {
        float intensity;
        float variance;
        float variance_of_difference;
    };

    /// With the least variance for a reflection as strong as the mixture says.
    Mixed mixed() const { return mixed_for(mixed_for(mixed_for(fit_).intensity).intensity); }

private:
    Mixed mixed_for(float intensity) const {
        const float signal = std::max(intensity, 0.0F);
        const float own_of_fit = of_fit_ - shared_ + signal * (growth_ + scatter_ * scatter_ * signal);
        const float own_of_sum = of_sum_ - shared_;
        const float apart = std::max(own_of_fit + own_of_sum, 1e-12F);
        // On a nearly empty background, the share would otherwise follow single photons, which gives a bias.
        const float steadying = 3 * gain_ * gain_;
        const float share = std::clamp((own_of_sum + steadying) / (apart + steadying), 0.0F, 1.0F);
        return {sum_ + share * (fit_ - sum_), of_sum_ + gain_ * signal - share * (2 * own_of_sum - share * apart),
                apart};
    }

    float per_ratio_, fit_, sum_, gain_;
    float of_sum_, shared_, of_fit_;  // variances and the covariance, from the background
    float growth_, scatter_;
};

/// The ratio is a straight line in 1/d², as far as there are reflections that show it.
class MismatchByResolution {
public:
    MismatchByResolution(std::span<const Reflection> reflections, float gain) {
        const std::vector<Witness> witnesses = witnesses_among(reflections, gain);
        for (int round = 0; round < 2 && !witnesses.empty(); ++round) fit(witnesses);
    }

    Mismatch at(float d_A) const {
        return {static_cast<float>(ratio_at(1 / (d_A * d_A))), static_cast<float>(scatter_)};
    }

private:
    /// Where little is known, it counts as one more witness.
    static constexpr double presumed_scatter = 0.2;

    /// Its fit and its sum are relative to their best mixture, whose error is independent of their difference.
    struct Witness {
        double inverse_d2, fit, sum, variance;
    };

    static std::vector<Witness> witnesses_among(std::span<const Reflection> reflections, float gain) {
        constexpr float least_signal_to_noise = 4;
        std::vector<Witness> witnesses;
        for (const Reflection& whole : reflections) {
            if (whole.fitted * whole.fitted < 9 * whole.fitted_variance || (whole.flags & Reflection::overloaded) != 0)
                continue;
            const auto [intensity, variance, apart] = FitAndSum{whole, {}, gain}.mixed();
            if (!(intensity > least_signal_to_noise * std::sqrt(std::max(variance, gain * gain)))) continue;
            // Beyond these, it is something else that lies in the region.
            const double fit = whole.fitted / intensity;
            const double sum = whole.intensity / intensity;
            if (fit > 0.2 && fit < 3 && sum > -1 && sum < 3)
                witnesses.push_back({1 / (whole.d_A * whole.d_A), fit, sum, apart / (intensity * intensity)});
        }
        return witnesses;
    }

    double ratio_at(double inverse_d2) const {
        return std::clamp(ratio_ + slope_ * (std::clamp(inverse_d2, least_, greatest_) - middle_), 0.4, 2.5);
    }

    void fit(std::span<const Witness> witnesses) {
        constexpr double presumed_weight = 1 / (presumed_scatter * presumed_scatter);
        const auto weight_of = [&](const Witness& one) { return 1 / (one.variance + scatter_ * scatter_); };
        double fits = 0, sums = 0, places = 0;
        for (const Witness& one : witnesses) {
            const double weight = weight_of(one);
            fits += weight * one.fit, sums += weight * one.sum, places += weight * one.sum * one.inverse_d2;
        }
        if (!(sums > 0)) return;
        middle_ = places / sums;
        ratio_ = (fits + presumed_weight) / (sums + presumed_weight);
        least_ = std::ranges::min(witnesses, {}, &Witness::inverse_d2).inverse_d2;
        greatest_ = std::ranges::max(witnesses, {}, &Witness::inverse_d2).inverse_d2;
        double trend = 0, spread = presumed_weight * greatest_ * greatest_;
        for (const Witness& one : witnesses) {
            const double off = one.inverse_d2 - middle_;
            trend += weight_of(one) * off * (one.fit - ratio_ * one.sum);
            spread += weight_of(one) * off * off * std::max(one.sum, 0.0);
        }
        slope_ = trend / spread;

        double weights = 1 / std::pow(presumed_scatter * presumed_scatter + scatter_ * scatter_, 2);
        double excess = weights * presumed_scatter * presumed_scatter;
        for (const Witness& one : witnesses) {
            const double miss = one.fit / ratio_at(one.inverse_d2) - one.sum;
            const double weight = weight_of(one) * weight_of(one);
            excess += weight * (miss * miss - one.variance), weights += weight;
        }
        constexpr double least_scatter = 0.03;
        scatter_ = std::sqrt(std::max(excess / weights, least_scatter * least_scatter));
    }

    double ratio_ = 1, slope_ = 0, scatter_ = presumed_scatter;
    double least_ = 0, middle_ = 0, greatest_ = 0;  // of the witnesses' 1/d²
};

}  // namespace

void FitOverFrames::add(const Reflection& part) {
    const float share = std::max(part.partiality, least_share);
    const double emphasis = emphasis_at(share / greatest_);
    shares_ += share;
    overlap_ += emphasis * share;
    fitted_ += emphasis * part.fitted;
    variance_ += emphasis * emphasis * part.fitted_variance;
    covariance_ += emphasis * part.fit_covariance;
    growth_ += emphasis * emphasis * share * part.fit_growth;
}

void FitOverFrames::give_to(Reflection& whole) const {
    const double scale = shares_ / overlap_;
    whole.fitted = static_cast<float>(scale * fitted_);
    whole.fitted_variance = static_cast<float>(scale * scale * variance_);
    whole.fit_covariance = static_cast<float>(scale * covariance_);
    whole.fit_growth = static_cast<float>(scale * growth_ / overlap_);
}

void fit_profiles(std::span<Reflection> reflections, double gain) {
    const auto photon = static_cast<float>(gain);
    const MismatchByResolution mismatch{reflections, photon};
    for (Reflection& whole : reflections) {
        if ((whole.flags & Reflection::overloaded) != 0) {
            whole.fitted = whole.intensity;
            whole.fitted_variance = whole.variance;
            continue;
        }
        const FitAndSum::Mixed best = FitAndSum{whole, mismatch.at(whole.d_A), photon}.mixed();
        whole.fitted = best.intensity;
        whole.fitted_variance = std::max(best.variance, photon * photon);
        whole.flags |= Reflection::profile_fitted;
    }
}

}  // namespace beambroker::integration
