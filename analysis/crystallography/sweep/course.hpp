#pragma once

#include "analysis/crystallography/index/settings.hpp"
#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/crystallography/sweep/joiner.hpp"
#include "analysis/crystallography/sweep/wedges.hpp"

namespace beambroker::sweep {

/// How a crystal's orientation and cell change along a rotation series, as it slips or swells. They are refined about
/// every 10°, with the detector's place, against the spots that are within 10°.
class Course {
public:
    /// `model` is that of the whole series, on the first wedge's scan. The spots have their own frames.
    Course(SweepModel model, const Wedges& wedges, std::span<const JoinedSpot> spots, const IndexSettings& settings);

    const SweepModel& whole() const { return whole_; }
    /// For the frames of one wedge about that one. Nothing if the lattice does not fit that wedge.
    std::optional<SweepModel> at(size_t wedge, double frame) const;
    size_t wedges_without_lattice() const;

private:
    struct Node {
        double frame;
        Lattice lattice;
        Vec3 shift_m;  // of the detector, from where the whole series has it
    };
    struct Stretch {
        Scan scan;
        std::vector<Node> nodes;
        bool fits = true;
    };

    void follow(Stretch& stretch, std::span<const JoinedSpot> spots, const IndexSettings& settings) const;

    SweepModel whole_;
    std::vector<Stretch> stretches_;  // one for each wedge
};

}  // namespace beambroker::sweep
