#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/crystal.hpp"
#include "core/curve.hpp"
#include "core/frame.hpp"
#include "core/geometry.hpp"
#include "core/grid.hpp"
#include "core/range_set.hpp"
#include "core/statistics.hpp"

namespace beambroker {

namespace tomography {
struct Report;
}

enum class Verdict { complete, incomplete, failed };

const char* name_of(Verdict verdict);

/// The proposals for the beam centre and the mask.
struct BeamReport {
    uint64_t frames = 0;
    std::optional<PixelPosition> center_px;
    PixelPosition unrefined_center_px;
    double uncertainty_px = 0;
    std::string refinement;
    uint64_t shadow_pixels = 0;
    uint64_t hot_pixels = 0;
    std::map<std::string, std::string> absent;  ///< why, for each of "center", "shadow" and "hot_pixels" that is
};

/// What the hit veto did, in frames.
struct VetoReport {
    uint64_t dropped = 0;  ///< they were received, are not written, and are not missing
    uint64_t marked = 0;   ///< it would have dropped them
    uint64_t blanks_kept = 0;
    uint64_t unjudged = 0;  ///< kept for want of a result that came in time and was clear
};

/// The account of a series: so far while it runs, and final once it has a verdict.
struct SeriesReport {
    SeriesKey key;
    std::string run_id;  ///< the daemon's own name for it, which is never used again
    std::optional<Verdict> verdict;
    std::optional<uint64_t> expected;
    uint64_t received = 0;  ///< distinct frames that arrived, usable or not
    uint64_t written = 0;
    uint64_t flushed = 0;        ///< those of them that the storage device holds
    uint64_t flushed_below = 0;  ///< every frame with a lower id is flushed
    uint64_t analysed = 0;
    uint64_t skipped = 0;  ///< usable frames that were not analysed
    uint64_t duplicates = 0;
    uint64_t kept_aside = 0;                   ///< messages that have no row, and went to the series' rejected file
    std::vector<Range> missing;                ///< frames for which the series has no usable pixels
    std::vector<Range> unusable;               ///< those of them that did arrive
    std::optional<uint64_t> detector_dropped;  ///< by the detector's own count
    bool aborted = false;
    bool stored = false;  ///< its frames are in closed files, and can be read through the master
    std::string master_file;
    std::string error;  ///< the first storage failure
    std::vector<std::string> warnings;
    std::map<std::string, uint64_t> flagged;  ///< frames, by the name of the flag
    std::optional<BeamReport> beam;
    std::optional<VetoReport> veto;
    std::optional<GridReport> grid;
    std::optional<StatisticsReport> statistics;
    std::optional<SweepReport> sweep;
    std::optional<saxs::Report> saxs;
    std::shared_ptr<const tomography::Report> tomography;  ///< or null
    bool results_discarded = false;                        ///< they were not saved, so that the frames have room
};

/// "complete: 10 of 10 frames received, 10 written, 10 analysed"
std::string summarise(const SeriesReport& report);

}  // namespace beambroker
