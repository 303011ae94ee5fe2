#pragma once

#include <vector>

#include "core/series.hpp"

namespace beambroker::sweep {

/// A run of frames that follow each other without a gap in angle. A usual rotation series is one, and screening frames
/// are one each.
struct Wedge {
    uint64_t first_frame = 0;
    Scan scan;  ///< which gives the angles of its frames by their ids in the series
};

class Wedges {
public:
    explicit Wedges(const SeriesHeader& header);

    /// Why the frames cannot share a lattice; or empty.
    const std::string& defect() const { return defect_; }
    const std::vector<Wedge>& list() const { return list_; }
    size_t number_of(double frame) const;
    /// Where the first wedge would have reached the same angle, had it gone on.
    double on_first_scan(double frame) const;

private:
    std::vector<Wedge> list_;
    std::string defect_;
};

}  // namespace beambroker::sweep
