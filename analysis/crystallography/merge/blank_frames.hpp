#pragma once

#include <algorithm>

#include "analysis/crystallography/merge/measurements.hpp"

namespace beambroker::merging {

/// The stretches of a sweep in which the crystal was out of the beam, or had stopped diffracting. They cannot be
/// scaled, and would add nothing to the merged data but noise that passes for completeness.
class BlankFrames {
public:
    BlankFrames() = default;
    /// A stretch is blank if its mean I/σ is under a tenth of that of the sweep's good ones, or is lost in the noise
    /// where theirs is not.
    explicit BlankFrames(std::span<const Piece* const> pieces);

    bool has(const Measurement& measurement) const { return !blank_.empty() && blank_[stretch_of(measurement)]; }
    uint64_t count() const { return frames_; }

private:
    size_t stretch_of(const Measurement& measurement) const {
        return static_cast<size_t>(
            std::clamp(measurement.place / stretch_deg_, 0.0, static_cast<double>(blank_.size() - 1)));
    }

    double stretch_deg_ = 1;
    std::vector<bool> blank_;
    uint64_t frames_ = 0;
};

}  // namespace beambroker::merging
