#include "input/stream/sls_pedestal.hpp"

#include <cmath>

#include "core/median.hpp"

namespace beambroker::sls {
namespace {

/// Half a photon of 6 keV in G0, and some ten times the noise.
constexpr float photon_ADU = 120;
/// Frames are judged by one pixel in so many, a step that visits all columns.
constexpr size_t sampling_step = 61;
/// Of those, a dark frame has no more than this share with a photon, or bad.
constexpr double most_lit = 0.005;
constexpr uint32_t least_frames = 3;
constexpr uint32_t most_frames = 2000;
// In dark frames, over which the whole port's drift and each pixel's own are averaged.
constexpr uint64_t drift_window = 8;
constexpr float pixel_window = 128;

bool are_alike(uint16_t word, uint16_t other) {
    return std::abs(word - other) < static_cast<int>(photon_ADU);
}

bool is_steady(const PortMessage& message, const PortMessage& before) {
    size_t changed = 0;
    for (size_t pixel = 0; pixel < message.pixels(); pixel += sampling_step)
        changed += are_alike(message.word(pixel), before.word(pixel)) ? 0 : sampling_step;
    return static_cast<double>(changed) <= most_lit * static_cast<double>(message.pixels());
}

}  // namespace

void PedestalKeeper::Sums::add(const PortMessage& message, uint32_t gain, const PortMessage* like) {
    if (frames == most_frames) return;
    if (frames++ == 0) {
        readings.assign(message.pixels(), 0);
        sums.assign(message.pixels(), 0);
        squares.assign(message.pixels(), 0);
    }
    for (size_t pixel = 0; pixel < sums.size(); ++pixel) {
        const uint16_t word = message.word(pixel);
        const bool counts = jungfrau::gain_of(word) == gain && (like == nullptr || are_alike(word, like->word(pixel)));
        const uint32_t reading = counts ? word & jungfrau::adc_bits : 0;
        readings[pixel] += counts ? 1 : 0;
        sums[pixel] += reading;
        squares[pixel] += uint64_t{reading} * reading;
    }
}

/// A pixel is bad if over a tenth of its readings did not count, or if it has no noise or five times the usual.
SharedArray<float> PedestalKeeper::Sums::mean(bool judges_noise) const {
    constexpr uint32_t frames_to_judge = 10;
    if (frames < least_frames) return nullptr;
    std::vector<float> means(sums.size(), NAN);
    std::vector<float> variances(sums.size());
    for (size_t pixel = 0; pixel < sums.size(); ++pixel) {
        if (readings[pixel] < 0.9 * frames) continue;
        const double mean = 1.0 * sums[pixel] / readings[pixel];
        means[pixel] = static_cast<float>(mean);
        variances[pixel] = static_cast<float>(static_cast<double>(squares[pixel]) / readings[pixel] - mean * mean);
    }
    if (!judges_noise || frames < frames_to_judge) return share(std::move(means));
    std::vector<float> sorted = variances;
    const float usual = median(sorted);
    for (size_t pixel = 0; pixel < sums.size(); ++pixel) {
        if (variances[pixel] > 25 * std::max(usual, 1.0F) || (variances[pixel] < 1e-3F && usual > 4))
            means[pixel] = NAN;
    }
    return share(std::move(means));
}

void PedestalKeeper::begin_run(const PortMessage& message) {
    in_run_ = true;
    if (std::exchange(mode_, message.mode) != message.mode || pixels_ != message.pixels()) {
        dark_run_before_ = nullptr;
        awaits_g0_ = g0_is_fresh_ = false;
    }
    if (std::exchange(pixels_, message.pixels()) == message.pixels()) return;
    measured_ = {};
    for (size_t gain = 0;
         from_file_ && from_file_->size() == jungfrau::gains * ports_ * pixels_ && gain < jungfrau::gains; ++gain) {
        const auto own = std::span{*from_file_}.subspan((gain * ports_ + port_) * pixels_, pixels_);
        measured_.planes.at(gain) = share(std::vector<float>{own.begin(), own.end()});
    }
    publish();
}

PortPedestalPtr PedestalKeeper::pedestal() const {
    return whole_ && whole_->mode.value_or(mode_) == mode_ ? whole_ : nullptr;
}

void PedestalKeeper::take(const PortMessage& message) {
    if (!in_run_) begin_run(message);
    if (message.mode != mode_ || message.missing_packets > 0 || message.pixels() != pixels_) return;
    if (message.forced_gain != 0) return sums_.at(message.forced_gain).add(message, message.forced_gain, nullptr);
    ++unforced_;
    if (previous_ && is_steady(message, *previous_)) {
        if (steady_++ == 0) sums_[0].add(*previous_, 0, &message);
        sums_[0].add(message, 0, &*previous_);
    }
    previous_ = message;
    if (follows_drift_ && pedestal()) follow(message);
}

void PedestalKeeper::follow(const PortMessage& message) {
    const std::vector<float>& known = followed_.empty() ? *whole_->planes[0] : followed_;
    double residuals = 0;
    double good = 0;
    double dark = 0;
    for (size_t pixel = 0; pixel < pixels_; pixel += sampling_step) {
        const float residual = static_cast<float>(message.word(pixel)) - known[pixel] - drift_ADU_;
        good += std::isnan(residual) ? 0 : 1;
        if (!(std::abs(residual) < photon_ADU)) continue;
        residuals += residual;
        ++dark;
    }
    if (dark == 0 || dark < (1 - most_lit) * good) return;
    drift_ADU_ += static_cast<float>(residuals / dark / static_cast<double>(std::min(++dark_frames_, drift_window)));
    if (followed_.empty()) followed_ = known;
    const float drift_ADU = drift_ADU_;
    for (size_t pixel = 0; pixel < pixels_; ++pixel) {
        const float residual = static_cast<float>(message.word(pixel)) - followed_[pixel] - drift_ADU;
        followed_[pixel] += std::abs(residual) < photon_ADU ? residual / pixel_window : 0;
    }
}

bool PedestalKeeper::take_dark_run() {
    const bool has_forced = sums_[1].frames >= least_frames || sums_[2].frames >= least_frames;
    const bool is_dark = has_forced || 10 * (steady_ + 1) >= 9 * unforced_;
    SharedArray<float> g0 = is_dark ? sums_[0].mean(true) : nullptr;
    const SharedArray<float> before = std::exchange(dark_run_before_, nullptr);
    if (!has_forced) {
        const bool is_awaited = std::exchange(awaits_g0_, false) && g0;
        g0_is_fresh_ = false;
        (is_awaited ? measured_.planes[0] : dark_run_before_) = g0;
        return is_awaited;
    }
    if (measured_.mode.value_or(mode_) != mode_) measured_ = {};
    measured_.mode = mode_;
    if (!g0) g0 = before;
    if (g0) measured_.planes[0] = g0;
    g0_is_fresh_ = g0_is_fresh_ || g0;
    awaits_g0_ = !g0_is_fresh_;
    for (const uint32_t gain : {1U, 2U}) {
        if (SharedArray<float> plane = sums_.at(gain).mean(false)) measured_.planes.at(gain) = std::move(plane);
    }
    return true;
}

bool PedestalKeeper::end_run() {
    if (!std::exchange(in_run_, false)) return false;
    const bool has_followed = !followed_.empty();
    for (float& value : followed_) value += drift_ADU_;
    if (has_followed) measured_.planes[0] = share(std::exchange(followed_, {}));
    const bool was_dark_run = take_dark_run();
    if (has_followed || was_dark_run) publish();
    sums_ = {};
    unforced_ = steady_ = dark_frames_ = 0;
    previous_.reset();
    drift_ADU_ = 0;
    return was_dark_run;
}

/// A pixel that is bad in any gain is marked in G0, from which the mask is made.
void PedestalKeeper::publish() {
    whole_ = nullptr;
    if (std::ranges::count(measured_.planes, nullptr) > 0) return;
    std::vector<float> g0 = *measured_.planes[0];
    for (size_t pixel = 0; pixel < g0.size(); ++pixel) {
        if (std::isnan((*measured_.planes[1])[pixel] + (*measured_.planes[2])[pixel])) g0[pixel] = NAN;
    }
    whole_ = std::make_shared<const PortPedestal>(
        PortPedestal{{share(std::move(g0)), measured_.planes[1], measured_.planes[2]}, measured_.mode});
}

}  // namespace beambroker::sls
