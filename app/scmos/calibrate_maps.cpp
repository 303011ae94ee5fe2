#include "app/scmos/calibrate_maps.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/median.hpp"
#include "core/text.hpp"

namespace beambroker::ncs {
namespace {

/// Whether the pixel's mean stands five errors above the dark's. A saturated one does.
bool is_lit(const Moments& dark, const Moments& flat, size_t pixel) {
    const double spread = std::fmax(flat.variance[pixel], dark.variance[pixel]);
    const double error =
        std::sqrt(spread / static_cast<double>(flat.frames) + dark.variance[pixel] / static_cast<double>(dark.frames));
    return flat.mean[pixel] - dark.mean[pixel] > 5 * error;
}

Level level_of(const Moments& dark, const Moments& flat) {
    const size_t pixels = dark.mean.size();
    std::vector<float> signals;
    std::vector<float> gains;
    double sum = 0;
    double counted = 0;
    for (size_t i = 0; i < pixels; ++i) {
        const float signal = flat.mean[i] - dark.mean[i];
        if (!std::isnan(signal + flat.variance[i])) {
            sum += signal;
            counted += 1;
        }
        if (!is_lit(dark, flat, i)) continue;
        signals.push_back(signal);
        if (flat.variance[i] > 0) gains.push_back((flat.variance[i] - dark.variance[i]) / signal);
    }
    if (signals.size() * 100 < pixels) return {.refusal = "it is no brighter than the dark"};
    Level level{median_of(signals), median_of(gains), flat.level_spread * counted / sum};
    if (gains.size() * 100 < pixels) {
        level.refusal = "its pixels are saturated";
    } else if (!(level.gain > 0)) {
        level.refusal = "it is no noisier than the dark";
    }
    return level;
}

/// Pixels near their full well lose variance before they reach any one value.
void refuse_flattened(std::vector<Level>& levels, double dark_variance) {
    for (Level& level : levels) {
        for (const Level& dimmer : levels) {
            const bool is_sound = dimmer.refusal.empty() && dimmer.signal_adu * dimmer.gain > dark_variance;
            if (!level.refusal.empty() || !is_sound || dimmer.signal_adu >= level.signal_adu) continue;
            if (level.gain > 0.8 * dimmer.gain) continue;
            level.refusal = fmt::format("it is near saturation: its gain is {:.3g}, against {:.3g} in dimmer light",
                                        level.gain, dimmer.gain);
        }
    }
}

/// A pixel is dead if it never varies, or if it answers to light a fifth as much as most of those round it. Where
/// none of them is lit, nothing can be said.
void flag_dead(const Moments& dark, const std::vector<Moments>& flats, std::vector<uint8_t>& flags) {
    constexpr size_t reach = 3;
    const size_t width = dark.width;
    std::vector<float> response(flags.size());
    std::vector<float> lit_response(flags.size());
    for (size_t i = 0; i < flags.size(); ++i) {
        bool varies = dark.variance[i] > 0;
        bool lit = false;
        for (const Moments& flat : flats) {
            response[i] = std::fmax(response[i], flat.mean[i] - dark.mean[i]);
            varies = varies || flat.variance[i] > 0;
            lit = lit || is_lit(dark, flat, i);
            if (std::isnan(flat.mean[i])) response[i] = INFINITY;  // saturated
        }
        if (lit && std::isfinite(response[i])) lit_response[i] = response[i];
        if (!varies || std::isnan(dark.mean[i])) flags[i] = dead;
    }
    for (size_t i = 0; i < flags.size(); ++i) {
        const size_t x = i % width;
        const size_t y = i / width;
        size_t around = 0;
        size_t brighter = 0;
        for (size_t row = y - std::min(y, reach); row <= std::min<size_t>(y + reach, dark.height - 1); ++row) {
            for (size_t column = x - std::min(x, reach); column <= std::min(x + reach, width - 1); ++column) {
                ++around;
                brighter += lit_response[row * width + column] > 5 * response[i] ? 1 : 0;
            }
        }
        if (2 * brighter > around) flags[i] = dead;
    }
}

}  // namespace

double median_of(std::vector<float> values) {
    std::erase_if(values, [](float value) { return std::isnan(value); });
    return values.empty() ? NAN : median(values);
}

Gains gains_of(const Moments& dark, const std::vector<Moments>& flats) {
    const size_t pixels = dark.mean.size();
    Gains gains{std::vector(pixels, NAN), std::vector<uint8_t>(pixels, measured)};
    for (const Moments& flat : flats) gains.levels.push_back(level_of(dark, flat));
    refuse_flattened(gains.levels, median_of(dark.variance));
    flag_dead(dark, flats, gains.flags);

    std::vector<float> errors;
    for (size_t i = 0; i < pixels; ++i) {
        if (gains.flags[i] == dead) continue;
        double products = 0;
        double squares = 0;
        double precision = 0;
        for (size_t which = 0; which < flats.size(); ++which) {
            const Moments& flat = flats[which];
            const Level& level = gains.levels[which];
            if (!level.refusal.empty() || !(flat.variance[i] > 0) || !is_lit(dark, flat, i)) continue;
            // The variance of a variance, from what is expected of it. That from the measured one would bias the fit.
            const double signal = flat.mean[i] - dark.mean[i];
            const double expected = level.gain * signal + dark.variance[i];
            const double weight = 0.5 / (expected * expected / static_cast<double>(flat.frames - 2) +
                                         std::pow(dark.variance[i], 2) / static_cast<double>(dark.frames - 1));
            products += weight * signal * (flat.variance[i] - dark.variance[i]);
            squares += weight * signal * signal;
            precision += weight * std::pow(level.gain * signal, 2);
        }
        if (precision > 4 && products > 0) {
            gains.gain[i] = static_cast<float>(products / squares);
            errors.push_back(static_cast<float>(1 / std::sqrt(precision)));
        } else {
            gains.flags[i] = median_gain;
        }
    }
    if (errors.empty()) {
        std::vector<std::string> reasons;
        reasons.reserve(gains.levels.size());
        for (const Level& level : gains.levels) {
            reasons.push_back(fmt::format("flat {}: {}", reasons.size() + 1,
                                          level.refusal.empty() ? "it is too dim for its few frames" : level.refusal));
        }
        fail("no pixel's gain can be measured; {}", join(reasons, "; "));
    }
    gains.median = median_of(gains.gain);
    gains.median_error = median_of(std::move(errors));
    for (size_t i = 0; i < pixels; ++i) {
        if (gains.flags[i] == median_gain) gains.gain[i] = static_cast<float>(gains.median);
    }
    return gains;
}

}  // namespace beambroker::ncs
