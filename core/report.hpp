#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/frame.hpp"
#include "core/range_set.hpp"
#include "core/results.hpp"

namespace beambroker {

using Json = nlohmann::ordered_json;
/// Gives a part of a series' status. It holds a copy of all that it needs.
using Summary = std::function<void(Json&)>;

enum class Verdict { complete, incomplete, failed };

const char* name_of(Verdict verdict);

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
    std::vector<Range> partial;                ///< frames that have a row, but lack a module or some packets
    std::optional<uint64_t> detector_dropped;  ///< by the detector's own count
    bool aborted = false;
    bool stored = false;  ///< its frames are in closed files, and can be read through the master
    std::string master_file;
    std::string error;  ///< the first storage failure
    std::vector<std::string> warnings;
    std::map<std::string, uint64_t> flagged;  ///< frames, by the name of the flag
    std::optional<VetoReport> veto;
    bool results_discarded = false;  ///< they were not saved, so that the frames have room

    // What the series' analyses say.
    std::map<std::string, Summary> summaries;  ///< by their key in the status, which is null for an empty one
    std::vector<SeriesResult> values;          ///< single numbers; the last are also written to the results file
    std::map<std::string, bool> milestones;    ///< those that this series has, and whether each is reached
};

/// "complete: 10 of 10 frames received, 10 written, 10 analysed"
std::string summarise(const SeriesReport& report);

}  // namespace beambroker
