#pragma once

#include "analysis/scattering/profile.hpp"

namespace beambroker::saxs {

/// The profiles of a size-exclusion run, in their order. A copy shares them. Its memory is bounded: in a long run,
/// neighbouring frames are averaged.
class Elution {
public:
    struct Peak {
        Range frames;
        uint64_t averaged;
        Profile profile;  ///< less the buffer
    };
    struct Found {
        Chromatogram chromatogram;  ///< without its peaks
        std::vector<Peak> peaks;
        size_t highest = 0;
    };

    explicit Elution(Axes axes) : axes_{std::move(axes)} {}

    const Axes& axes() const { return axes_; }
    void add(uint64_t frame, const Profile& profile);
    /// Finds the buffer and the peaks, and follows Rg and the mass.
    Found analyse(const Settings& settings) const;

private:
    struct Point {
        Range frames;
        uint64_t count;
        Profile profile;
    };
    using PointPtr = std::shared_ptr<const Point>;

    /// Of the points from `first` to `last`.
    Point mean_of(size_t first, size_t last) const;
    std::vector<double> trace(const Settings& settings) const;

    Axes axes_;
    std::vector<PointPtr> points_;
    uint64_t frames_in_a_point_ = 1;
};

}  // namespace beambroker::saxs
