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
    beam::Proposal proposal;
};

using ProposalPtr = std::shared_ptr<const SeriesProposal>;

BeamReport report_of(const beam::Proposal& proposal);
std::vector<SeriesResult> results_of(const beam::Proposal& proposal);

/// The changes to `settings`, as JSON, that take up these parts: "center", "shadow", "hot_pixels". Throws if one of
/// them is absent. With no parts named it takes those that there are, and names them in `parts`.
std::string changes_for(const beam::Proposal& proposal, const Settings& settings, std::vector<std::string>& parts);

}  // namespace beambroker
