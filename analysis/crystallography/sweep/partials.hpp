#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/crystal.hpp"
#include "core/range_set.hpp"

namespace beambroker::sweep {

/// Adds up the parts of each reflection, from frames in any order. A reflection that turns out to be in a shadow is
/// left out. Those that end within one block of about a degree have their profiles fitted together, and are held until
/// then.
class Partials {
public:
    Partials(const Scan& scan, double gain)
        : frames_per_turn_{2 * std::numbers::pi / std::abs(scan.increment_rad)},
          frames_per_block_{static_cast<uint64_t>(std::clamp(std::round(frames_per_turn_ / 360), 1.0, 100.0))},
          gain_{gain} {}

    /// Each frame comes once. One that will never be integrated comes with no parts.
    /// Parts in different wedges are different observations.
    void add(uint64_t frame, std::span<const Reflection> parts, size_t wedge = 0);

    std::vector<Reflection> take_whole();
    /// After the last frame.
    std::vector<Reflection> take_all();

private:
    /// Parts are added in the order of their frames, so that a sum does not depend on which worker was first.
    struct Part {
        uint32_t frame;
        Reflection reflection;
    };
    using Parts = std::vector<Part>;

    bool lacks_a_frame(const Parts& parts) const;
    Reflection sum_of(Parts& parts) const;
    std::vector<Reflection> take(bool all);

    double frames_per_turn_;
    uint64_t frames_per_block_;
    double gain_;
    std::multimap<std::array<int32_t, 4>, Parts> pending_;  // by indices and wedge
    std::map<uint64_t, std::vector<Reflection>> unfitted_;  // by block
    RangeSet done_;
};

}  // namespace beambroker::sweep
