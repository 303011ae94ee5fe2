#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/frame.hpp"
#include "core/range_set.hpp"

namespace beambroker {

enum class Verdict { complete, incomplete, failed };

const char* name_of(Verdict verdict);

/// The account of a series: so far while it runs, and final once it has a verdict.
struct SeriesReport {
    SeriesKey key;
    std::optional<Verdict> verdict;
    std::optional<uint64_t> expected;
    uint64_t received = 0;  ///< distinct frames that arrived, usable or not
    uint64_t written = 0;
    uint64_t analysed = 0;
    uint64_t skipped = 0;  ///< usable frames that were not analysed
    uint64_t duplicates = 0;
    uint64_t kept_aside = 0;      ///< messages that have no row, and went to the series' rejected file
    std::vector<Range> missing;   ///< frames for which the series has no usable pixels
    std::vector<Range> unusable;  ///< those of them that did arrive
    std::string master_file;
    std::string error;  ///< the first storage failure
    std::vector<std::string> warnings;
};

/// "complete: 10 of 10 frames received, 10 written, 10 analysed"
std::string summarise(const SeriesReport& report);

}  // namespace beambroker
