#include "analysis/crystallography/merge/blank_frames.hpp"

namespace beambroker::merging {

BlankFrames::BlankFrames(std::span<const Piece* const> pieces) {
    constexpr double observations_in_each = 60;
    constexpr double least_to_tell = 15;
    constexpr float greatest_signal = 30;
    const double step_deg = pieces.front()->source.step_deg;
    if (step_deg == 0) return;
    double length_deg = 0, observations = 0;
    for (const Piece* piece : pieces) {
        for (const Measurement& seen : piece->measurements)
            length_deg = std::max<double>(length_deg, seen.place), ++observations;
    }
    const double frames_in_each = std::ceil(observations_in_each * (length_deg / step_deg + 1) / observations);
    stretch_deg_ = frames_in_each * step_deg;
    blank_.resize(static_cast<size_t>(length_deg / stretch_deg_) + 1);

    // Whole numbers add up alike in any order.
    constexpr float parts = 1024;
    std::vector<int64_t> signals(blank_.size());
    std::vector<double> counts(blank_.size());
    for (const Piece* piece : pieces) {
        for (const Measurement& seen : piece->measurements) {
            signals[stretch_of(seen)] += static_cast<int64_t>(
                parts * std::clamp(seen.intensity / seen.sigma, -greatest_signal, greatest_signal));
            ++counts[stretch_of(seen)];
        }
    }
    const auto mean_of = [&](size_t i) { return static_cast<double>(signals[i]) / parts / counts[i]; };
    std::vector<double> means;
    for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] >= least_to_tell) means.push_back(mean_of(i));
    }
    if (means.empty()) return;
    const auto good = means.begin() + std::ssize(means) / 10;
    std::ranges::nth_element(means, good, std::greater{});
    for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] < least_to_tell) continue;
        const double noise = 1 / std::sqrt(counts[i]);
        blank_[i] = *good > 8 * noise && mean_of(i) < std::max(*good / 10, 3 * noise);
        frames_ += blank_[i] ? static_cast<uint64_t>(frames_in_each) : 0;
    }
}

}  // namespace beambroker::merging
