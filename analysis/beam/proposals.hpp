#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/beam/proposal.hpp"
#include "config/settings.hpp"
#include "core/report.hpp"
#include "core/results.hpp"

/// What becomes of a series' proposals: a report, datasets, or a change of the settings.
namespace beambroker {

struct SeriesProposal {
    uint64_t series_id;
    PixelPosition center_in_use;
    beam::Proposal proposal;
};

using ProposalPtr = std::shared_ptr<const SeriesProposal>;

Json to_json(const beam::Proposal& proposal);
std::vector<SeriesResult> results_of(const beam::Proposal& proposal);

/// The changes to `settings`, as JSON, that take up these parts: "center", "shadow", "hot_pixels". Throws if one of
/// them is absent. With no parts named it takes those that there are, and names them in `parts`; but it does
/// not put a rough centre in place of one that agrees with it.
std::string changes_for(const SeriesProposal& found, const Settings& settings, std::vector<std::string>& parts);

}  // namespace beambroker
