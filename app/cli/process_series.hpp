#pragma once

#include "analysis/preparation.hpp"
#include "app/cli/rerun.hpp"
#include "broker/daemon/peers.hpp"
#include "input/frame_source.hpp"

namespace beambroker::cli {

enum class Saved { frames_and_results, results_only };

/// Sends a source through the pipeline as one series. `goes_on` is told many times a second how many frames are done,
/// and can interrupt it.
SeriesReport process_series(const Rerun& rerun, const std::optional<Preparation>& preparation, FrameSource& source,
                            Saved saved, Peers& peers, const std::function<bool(uint64_t frames_done)>& goes_on);

}  // namespace beambroker::cli
